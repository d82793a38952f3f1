"""Algorithm 1 behind one class: train the SeqGAN on a sample, and propose functional dependencies."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice

import numpy as np
import pandas as pd
import safetensors.numpy
from pyspark.sql import SparkSession

from garf_spark.core.progress import logger
from garf_spark.generation.extraction import RuleExtractor, extract_dependencies
from garf_spark.profiling.encoding import NO_CODE, EncodedSample
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.seqgan.candidate_search import find_candidate_dependencies, select_best_per_rhs
from garf_spark.seqgan.checkpoint import Checkpoint, format_run_key
from garf_spark.seqgan.config import DEFAULT_TRAINING_CONFIG, TrainingConfig
from garf_spark.seqgan.corpus import Corpus, build_corpus
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP, create_local_group
from garf_spark.seqgan.refinement import derive_refinement_config, refine_generator
from garf_spark.seqgan.refinement_candidates import find_lhs_extensions
from garf_spark.seqgan.search_budget import MIN_CANDIDATES_PER_RHS, SearchBudget
from garf_spark.seqgan.training import SeqGan, train_seqgan
from garf_spark.training.trainer_selection import LOCAL_TRAINER, TrainerConfig

DEPENDENCY_BUDGET = 1500


@dataclass(frozen=True)
class _TrainingData:
    """What the networks see. They identify a column by its index in `columns`."""

    columns: list[int]
    sample: EncodedSample
    corpus: Corpus
    is_wide: bool

    def find_indices(self, columns: Iterable[int]) -> list[int]:
        """Return the indices of those of `columns` that the networks see."""
        return np.flatnonzero(np.isin(self.columns, list(columns))).tolist()


class RuleGenerator:
    """Trains the SeqGAN, extracts dependencies from it, and refines those with distrusted rules.

    Args:
        sample: One column of strings per profiled column, labelled by its index. A blank is "".
        lhs_columns: The columns allowed in an LHS.
        rhs_columns: The columns allowed as an RHS.
        seed: The random seed.
        config: The hyperparameters for one worker.
        trainer_config: Where to train.
        checkpoint_directory: If given, training saves a checkpoint there after each epoch, and resumes.
        training_seconds: The time budget of the search and the training, or None for the default.
    """

    def __init__(
        self,
        sample: pd.DataFrame,
        lhs_columns: Sequence[int],
        rhs_columns: Sequence[int],
        seed: int,
        config: TrainingConfig = DEFAULT_TRAINING_CONFIG,
        trainer_config: TrainerConfig = LOCAL_TRAINER,
        checkpoint_directory: str | None = None,
        training_seconds: int | None = None,
    ) -> None:
        self.seed = seed
        self._training_seconds = training_seconds
        self._trainer_config = trainer_config
        self._checkpoint_directory = checkpoint_directory
        self._sample = sample
        self._lhs_columns = lhs_columns
        self._rhs_columns = rhs_columns
        column_count = len({*lhs_columns, *rhs_columns})
        self.config = config.scale_for_workers(trainer_config.workers, column_count, trainer_config.has_gpus)
        self._gan: SeqGan | None = None

    @property
    def loss_curves(self) -> dict[str, list[float]]:
        """The mean loss of each epoch, by training phase."""
        return self._gan.loss_curves if self._gan else {}

    def fit(self) -> None:
        """Train the SeqGAN (lines 1 to 10 of Algorithm 1), unless fewer than two columns repeat a value."""
        if not self._lhs_columns or not self._rhs_columns:
            return
        if sum(len(values) > 0 for values in self._data.sample.values) > 1:
            job = partial(
                train_seqgan, self._data.corpus, self.config, self.seed, checkpoint=self._load_checkpoint()
            )
            self._gan = self._trainer_config.run_on_ranks(job)

    def propose_dependencies(
        self, spark: SparkSession, budget: int = DEPENDENCY_BUDGET
    ) -> dict[Dependency, int]:
        """Extract candidate rules (lines 11 to 32 of Algorithm 1), and group them by dependency.

        Args:
            spark: The session that runs the extraction.
            budget: Dependencies from the candidate search are always returned if they have a rule. The others
                fill the result up to this size, by their total gain.

        Returns:
            The number of rules of each dependency.
        """
        if (gan := self._ensure_fitted()) is None:
            return {}
        data = self._data
        # In a wide table, trying every single column for every RHS would repeat the candidate search slowly.
        single_columns = [] if data.is_wide else data.find_indices(self._lhs_columns)
        extractor = RuleExtractor(
            gan.generator.to_numpy(), data.corpus, data.sample.codes != NO_CODE, single_columns
        )
        extracted = extract_dependencies(spark, extractor, data.find_indices(self._rhs_columns))
        candidates = {Dependency(candidate.lhs, candidate.rhs) for candidate in data.corpus.candidates}
        other_gains = {
            dependency: gain for dependency, (_, gain) in extracted.items() if dependency not in candidates
        }
        remaining_budget = max(budget - (len(extracted) - len(other_gains)), 0)
        selected = [
            *(extracted.keys() & candidates),
            *select_best_per_rhs(other_gains, len(other_gains))[:remaining_budget],
        ]
        return {
            _map_columns(dependency, data.columns): extracted[dependency][0]
            for dependency in sorted(selected)
        }

    def refine_dependencies(
        self, distrusted_rules: Sequence[Rule], candidate_columns: Mapping[int, Sequence[int]]
    ) -> dict[Dependency, Dependency]:
        """Add an LHS column to each dependency with distrusted rules (lines 5 to 11 of Algorithm 2).

        Args:
            distrusted_rules: The rules that are less confident than the tuples that violate them.
            candidate_columns: For each RHS column, the columns that may be added to an LHS.

        Returns:
            The refined form of each dependency. It is absent if no column resolves its conflicts.
        """
        if (gan := self._ensure_fitted()) is None:
            return {}
        config = derive_refinement_config(self.config)
        index_by_column = {column: index for index, column in enumerate(self._data.columns)}
        extensions = []
        for parent, rules in groupby(sorted(distrusted_rules), lambda rule: rule.dependency):
            if {*parent.lhs, parent.rhs} <= index_by_column.keys():
                dependency = _map_columns(parent, index_by_column)
                mapped_rules = [Rule(dependency, rule.lhs_values, rule.rhs_value) for rule in rules]
                column_indices = [
                    index_by_column[column]
                    for column in candidate_columns.get(parent.rhs, ())
                    if column in index_by_column
                ]
                extensions += find_lhs_extensions(self._data.sample, mapped_rules, column_indices, config)
        if not extensions:
            return {}
        job = partial(refine_generator, gan, self._data.corpus.vocabulary, extensions, config, self.seed)
        self._gan, refined_by_parent = self._trainer_config.run_on_ranks(job)
        return {
            _map_columns(parent, self._data.columns): _map_columns(refined, self._data.columns)
            for parent, refined in refined_by_parent.items()
        }

    def serialize_weights(self) -> bytes:
        """Serialize the generator as safetensors.

        The additional tensor "vocabulary" holds UTF-8 JSON: for each column, the value of each token.
        """
        if (gan := self._ensure_fitted()) is None:
            return safetensors.numpy.save({})
        token_values = self._data.corpus.vocabulary.list_values(self._data.sample)
        values_by_column = dict(zip(map(str, self._data.columns), token_values, strict=True))
        vocabulary = np.frombuffer(json.dumps(values_by_column).encode(), np.uint8)
        return safetensors.numpy.save({**gan.generator.to_numpy().weights, "vocabulary": vocabulary})

    def _load_checkpoint(self) -> Checkpoint | None:
        if self._checkpoint_directory is None:
            return None
        run_key = format_run_key(
            self.config,
            self.seed,
            self._trainer_config.trainer,
            self._trainer_config.workers,
            self._trainer_config.use_gpus,
            create_local_group().device,
        )
        checkpoint = Checkpoint.load(self._checkpoint_directory, self._data.corpus, run_key)
        if checkpoint.content:
            logger.info("    resuming from %s", checkpoint.path)
        return checkpoint

    def _ensure_fitted(self) -> SeqGan | None:
        if self._gan is None:
            self.fit()
        return self._gan

    @cached_property
    def _data(self) -> _TrainingData:
        columns = sorted({*self._lhs_columns, *self._rhs_columns})
        permutation = np.random.default_rng(self.seed % 2**64).permutation(len(self._sample))
        sample = EncodedSample.from_frame(self._sample[columns].iloc[permutation])
        varying_count = sum(len(values) > 1 for values in sample.values)
        budget = SearchBudget.from_sample(
            len(permutation), varying_count, self._training_seconds, self._trainer_config.has_gpus
        )
        dependencies = self._find_candidates(sample.codes, columns, budget)
        if budget.is_wide:
            # A column that is in no candidate cannot carry a rule, so the networks get no weights for it.
            used_indices = sorted(
                {index for candidate in dependencies for index in (*candidate.lhs, candidate.rhs)}
            )
            new_indices = {index: new_index for new_index, index in enumerate(used_indices)}
            dependencies = {
                _map_columns(candidate, new_indices): is_minimal
                for candidate, is_minimal in dependencies.items()
            }
            columns = [columns[index] for index in used_indices]
            sample = EncodedSample(
                sample.codes[:, used_indices], tuple(sample.values[index] for index in used_indices)
            )
        if budget.is_bounded:
            limit = budget.compute_candidate_limit(self.config, len(columns), self._trainer_config.workers)
            dependencies = dict(
                islice(dependencies.items(), max(limit, MIN_CANDIDATES_PER_RHS * len(columns)))
            )
        corpus = build_corpus(sample.codes, dependencies, self.config)
        return _TrainingData(columns, sample, corpus, budget.is_wide)

    def _find_candidates(
        self, codes: np.ndarray, columns: list[int], budget: SearchBudget
    ) -> dict[Dependency, bool]:
        """Search `codes`, the encoded `columns`, within `budget`. The result has indices into `columns`."""
        lhs_indices = np.searchsorted(columns, sorted(set(self._lhs_columns))).tolist()
        rhs_indices = np.searchsorted(columns, sorted(set(self._rhs_columns))).tolist()
        job = partial(
            find_candidate_dependencies, codes, lhs_indices, rhs_indices, self.config, budget, self.seed
        )
        # Only a long search on a GPU amortizes the start of the ranks.
        if budget.is_bounded and budget.has_gpus:
            return self._trainer_config.run_on_ranks(job)
        return job(create_local_group() if self._trainer_config.trainer == "local" else LOCAL_CPU_GROUP)


def _map_columns(dependency: Dependency, mapping: Sequence[int] | Mapping[int, int]) -> Dependency:
    return Dependency(tuple(mapping[column] for column in dependency.lhs), mapping[dependency.rhs])
