"""Turns sentences into the lists of numbers that an embedding layer takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from symbols.core.errors import require


def encode_sentences(
    sentences: Iterable[Iterable[str]],
    vocab: dict[str, int] | None = None,
    invalid_label: int = -1,
    invalid_key: str = "\n",
    start_label: int = 0,
    unknown_token: str | None = None,
) -> tuple[list[list[int]], dict[str, int]]:
    """Replace each word by its number.

    Args:
        sentences: A list of words for each sentence.
        vocab: The number of each word. Without it, words are numbered from `start_label` in order of appearance.
        invalid_label: The number for padding, which a new vocabulary reserves for the word `invalid_key`.
        unknown_token: The word of `vocab` that stands for the words that it lacks.

    Returns:
        The encoded sentences, and the vocabulary.
    """
    words = {invalid_key: invalid_label} if vocab is None else vocab
    free_numbers = (number for number in itertools.count(start_label) if number != invalid_label)

    def encode(word: str) -> int:
        if word not in words and vocab is None:
            words[word] = next(free_numbers)
        known = word if word in words else str(unknown_token)
        require(known in words, f"the word {word!r} is not in the vocabulary; pass an unknown_token that is")
        return words[known]

    return [list(map(encode, sentence)) for sentence in sentences], words
