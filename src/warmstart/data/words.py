"""Text in any language becomes words."""

import regex

from warmstart.text import normalised

# These scripts put no spaces between words, so each two characters in a row count as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORDS = regex.compile(rf"({_UNSPACED}+)|([\w--{_UNSPACED}--_]+)", regex.VERSION1)
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_MARKUP = regex.compile(r"</?[a-z][^<>]{0,200}>|&#?\w{2,8};")
LONGEST_READ = 20_000
"""Only so many characters of a text are read."""


def words_in(text: str) -> list[str]:
    """Case, the accents of Latin letters and HTML's tags are ignored."""
    text = text[:LONGEST_READ]
    if not text.isascii():
        text = normalised("NFC", _LATIN_ACCENTS.sub("", normalised("NFKD", text)))
    words = []
    for unspaced, word in _WORDS.findall(_MARKUP.sub(" ", text.casefold())):
        words += [word] if word else [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))]
    return words
