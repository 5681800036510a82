"""The size of an object or a linked image, and of the functions in it."""

from collections import Counter

from mlgoscope.corpus.recording_format import Content, SectionSize, Size
from mlgoscope.toolchain.binaries.binary import Binary
from mlgoscope.toolchain.binaries.formats import format_of, reading
from mlgoscope.toolchain.remarks.spills import source_symbol

_SAMPLE_BYTES = 4096


def measure(content: bytes, functions: bool = True, is_target: bool = False) -> Size:
    """An object's sections are listed only if it `is_target`, to keep modules' records small."""
    with reading(content) as binary:
        # Aliases, such as a constructor's two names, share one body.
        bodies = {body.place: body for body in binary.functions()} if functions else {}
        dynamic = binary.for_loader()
    by_name: Counter[str] = Counter()
    for body in bodies.values():  # In an image, several static functions may share a name.
        by_name[source_symbol(body.name)] += body.size
    sections = binary.sections
    return Size(
        total=sum(section.stored for section in sections),
        text=sum(section.stored for section in sections if section.content == "code"),
        functions=dict(by_name),
        ram=sum(section.ram for section in sections),
        exported=list(dynamic.defined),
        undefined=list(dynamic.needed),
        sections=_by_name(binary) if is_target or not binary.is_object(content) else [],
        file_bytes=len(content),
    )


def _by_name(binary: Binary) -> list[SectionSize]:
    sizes: Counter[tuple[str, Content]] = Counter()
    for section in binary.sections:
        sizes[binary.linked_name(section), section.content] += section.stored
    return [SectionSize(name, content, size) for (name, content), size in sizes.items() if size]


def function_names(content: bytes) -> set[str]:
    """With every alias. A stripped file has none."""
    with reading(content) as binary:
        return {source_symbol(function.name) for function in binary.functions()}


def function_bytes(content: bytes) -> dict[str, bytes]:
    """The machine code of each function in an object, before relocation."""
    with reading(content) as binary:
        return {function.name: binary.code_of(function) for function in binary.functions()}


def source_name(content: bytes) -> str:
    """The file that an object says it was compiled from, if it does."""
    with reading(content) as binary:
        return binary.source_name()


def code_sections(content: bytes) -> list[bytes]:
    """What stays the same when a file is stripped, or its sections and symbols are renamed."""
    with reading(content) as binary:
        code = [each for each in binary.sections if each.content == "code" and each.stored]
    return [content[each.offset : each.offset + each.stored] for each in code]


def code_sample(content: bytes) -> bytes:
    """A stretch of a linked file's code, which a stripped copy or a raw image of it holds too."""
    if not has_known_format(content):
        return b""
    code = max(code_sections(content), key=len, default=b"")
    return code[max(0, len(code) - _SAMPLE_BYTES) // 2 :][:_SAMPLE_BYTES]


def has_known_format(content: bytes) -> bool:
    return format_of(content) is not None


def is_bitcode(content: bytes) -> bool:
    """As an object is under LTO, also in Apple's wrapper, and a compiled C++20 interface."""
    return content.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"CPCH"))


def unmeasurable(file_format: str) -> str:
    return f"It is built as {file_format}, whose sizes cannot be measured."
