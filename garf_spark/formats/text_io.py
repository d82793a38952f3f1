"""Compression and character encoding of CSV and JSON Lines files. All other modules see UTF-8."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterable, Iterator

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.storage import files

_CODEC_BY_SUFFIX = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}


def resolve_encoding(path: str, encoding: str) -> str:
    """Return `encoding` or, if it is UTF-8, the Unicode encoding that the first bytes of `path` indicate."""
    return json.detect_encoding(next(_read_chunks(path, 4), b"")) if encoding == "utf-8" else encoding


def read_text(path: str, encoding: str, chunk_bytes: int) -> Iterator[bytes]:
    """Decompress `path`, and yield every `chunk_bytes` of it transcoded from `encoding` to UTF-8."""
    encoding = resolve_encoding(path, encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in _read_chunks(path, chunk_bytes):
            yield decoder.decode(chunk).encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise create_encoding_error(path, encoding) from error


def write_text(path: str, encoding: str, chunks: Iterable[bytes]) -> None:
    """Write the UTF-8 `chunks` to `path` in `encoding`, with the compression that its suffix indicates."""
    encoder = codecs.getincrementalencoder(encoding)()
    codec = _get_compression_codec(path)
    try:
        with (
            files.open_output_file(path) as raw_stream,
            pa.CompressedOutputStream(raw_stream, codec) if codec else raw_stream as stream,
        ):
            for chunk in chunks:
                stream.write(encoder.encode(chunk.decode()))
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise GarfError(
            f"A repaired value contains {character!r}, which {encoding} cannot encode. "
            "Save the input as UTF-8."
        ) from error


def create_encoding_error(path: str, encoding: str) -> GarfError:
    """Return the error for a file `path` that is not valid in `encoding`."""
    return GarfError(
        f"{path} is not {encoding} text. Set --encoding to its encoding, such as windows-1252 or utf-16."
    )


def get_extension(path: str, known_extensions: tuple[str, ...]) -> str:
    """Return the extension of `path`, with any compression suffix. The default is `known_extensions[0]`."""
    suffixes = path.rpartition("/")[2].lower().split(".")[1:]
    compression_suffixes = [suffixes.pop()] if suffixes and suffixes[-1] in _CODEC_BY_SUFFIX else []
    extension = suffixes[-1] if suffixes and suffixes[-1] in known_extensions else known_extensions[0]
    return ".".join([extension, *compression_suffixes])


def _read_chunks(path: str, chunk_bytes: int) -> Iterator[bytes]:
    codec = _get_compression_codec(path)
    try:
        with files.open_input_file(path) as raw_stream:
            stream = pa.CompressedInputStream(raw_stream, codec) if codec else raw_stream
            while chunk := stream.read(chunk_bytes):
                yield chunk
    except OSError as error:
        raise GarfError(f"Cannot read {path}: {error}. Check that it is complete and readable.") from error


def _get_compression_codec(path: str) -> str | None:
    return _CODEC_BY_SUFFIX.get(path.rpartition(".")[2].lower())
