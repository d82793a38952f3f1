"""Invented words, and typos in them."""

import random


def generate_names(rng: random.Random, count: int, syllable_count: int = 4) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < count:
        word = "".join(rng.choice("bcdfghklmnprstvz") + rng.choice("aeiou") for _ in range(syllable_count))
        names[word.title()] = None
    return list(names)


def add_typo(value: str, index: int = 3) -> str:
    return value[:index] + "x" + value[index + 1 :]
