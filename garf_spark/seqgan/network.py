"""The recurrent network, written once for torch (training) and numpy (extraction on Spark executors).

Executors therefore do not import torch, which costs seconds and much memory in each Python worker.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a torch tensor or a numpy array
CellState = tuple[Array, Array]  # the hidden state and the LSTM cell state, [..., hidden] each

# The keys of the weights. A saved model stores the generator under them, so the values must not change.
TOKEN_EMBEDDING = "value"  # [columns, tokens, hidden]
NEXT_COLUMN_EMBEDDING = "told"  # [columns, hidden]
INPUT_WEIGHT = "input"  # [hidden, gates * hidden]
RECURRENT_WEIGHT = "recurrent"  # [hidden, gates * hidden]
GATE_BIAS = "gate_bias"  # [gates * hidden]
OUTPUT_WEIGHT = "head"  # [columns, hidden, tokens]; generator only
OUTPUT_BIAS = "prior"  # [columns, tokens]; generator only
CLASSIFIER_WEIGHT = "verdict"  # [hidden]; discriminator only


class ArrayBackend(NamedTuple):
    """The operations whose spelling differs between torch and numpy."""

    take: Callable[[Array, Array], Array]  # selects rows of a matrix
    split: Callable[[Array, int], Sequence[Array]]  # splits the last axis into equal parts
    sigmoid: Callable[[Array], Array]
    tanh: Callable[[Array], Array]


def _compute_sigmoid(array: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(array / 2)) / 2  # this form cannot overflow


NUMPY_BACKEND = ArrayBackend(partial(np.take, axis=0), partial(np.split, axis=-1), _compute_sigmoid, np.tanh)


class RecurrentNetwork:
    """An LSTM or plain RNN over attribute values. Each input is a token and the index of the next column.

    Args:
        weights: The arrays by the keys above. The `models` module initializes them.
        backend: The operations for the type of those arrays.
    """

    def __init__(self, weights: Mapping[str, Array], backend: ArrayBackend = NUMPY_BACKEND) -> None:
        self.weights = weights
        self.backend = backend
        self.column_count, self.vocabulary_size, self.hidden_size = weights[TOKEN_EMBEDDING].shape

    def embed_tokens(self, columns: Array, tokens: Array, next_columns: Array) -> Array:
        """Sum [..., hidden] the embeddings of `tokens` in `columns` and of `next_columns`, all [...]."""
        embeddings = self.weights[TOKEN_EMBEDDING].reshape(-1, self.hidden_size)
        take = self.backend.take
        token_embeddings = take(embeddings, columns * self.vocabulary_size + tokens)
        return token_embeddings + take(self.weights[NEXT_COLUMN_EMBEDDING], next_columns)

    def apply_cell(self, inputs: Array, state: CellState | None) -> CellState:
        """Advance `state`, which is None at the first position, by `inputs` [..., hidden]."""
        sigmoid = self.backend.sigmoid
        tanh = self.backend.tanh
        gates = inputs @ self.weights[INPUT_WEIGHT] + self.weights[GATE_BIAS]
        if state is not None:
            gates = gates + state[0] @ self.weights[RECURRENT_WEIGHT]
        if gates.shape[-1] == self.hidden_size:  # a plain RNN
            return tanh(gates), None
        forget_gate, input_gate, output_gate, candidate = self.backend.split(gates, 4)
        cell_state = sigmoid(input_gate) * tanh(candidate)
        if state is not None:
            cell_state = cell_state + sigmoid(forget_gate) * state[1]
        return sigmoid(output_gate) * tanh(cell_state), cell_state

    def encode_sequences(self, columns: Array, tokens: Array, next_columns: Array) -> list[Array]:
        """Return each position's hidden state. `columns`, `tokens` and `next_columns` are [length, ...]."""
        hidden_states = []
        state = None
        for inputs in self.embed_tokens(columns, tokens, next_columns):
            state = self.apply_cell(inputs, state)
            hidden_states.append(state[0])
        return hidden_states

    def compute_logits(self, hidden_states: Array, columns: Array) -> Array:
        """Map `hidden_states` [..., rows, hidden] to logits [..., rows, tokens] for `columns` [...]."""
        take = self.backend.take
        weights = take(self.weights[OUTPUT_WEIGHT].reshape(self.column_count, -1), columns)
        biases = take(self.weights[OUTPUT_BIAS], columns)
        weights = weights.reshape(*columns.shape, self.hidden_size, self.vocabulary_size)
        return hidden_states @ weights + biases[..., None, :]

    def predict_rhs(self, columns: np.ndarray, tokens: np.ndarray, rhs: int) -> np.ndarray:
        """Predict the value of an RHS column from LHS values. Requires the numpy backend.

        Args:
            columns: The LHS columns [length, tuples].
            tokens: Their tokens [length, tuples].
            rhs: The column to predict.

        Returns:
            Probabilities [tuples, tokens].
        """
        next_columns = np.vstack([columns[1:], np.full_like(columns[:1], rhs)])
        logits = self.compute_logits(self.encode_sequences(columns, tokens, next_columns)[-1], np.array(rhs))
        logits[:, 0] = -1e4  # the unknown token is never a rule's value
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return exponentials / exponentials.sum(axis=1, keepdims=True)
