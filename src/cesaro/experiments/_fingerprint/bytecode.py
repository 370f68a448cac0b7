"""What a function's bytecode does and refers to, apart from its line numbers and docstring."""

import dis
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple


class Bytecode(NamedTuple):
    """A summary of a code object, with the functions and classes that are defined inside it.

    Attributes:
        operations: Text that is equal only for code that computes the same, given its constants.
        constants: Its constants, in the order of their use.
        names: The globals and attributes that it names.
        globals: The globals and builtins that it reads.
        imports: The modules that it may import. A relative name starts with dots.
    """

    operations: str
    constants: list[Any]
    names: set[str]
    globals: set[str]
    imports: set[str]


def summarize(code: CodeType) -> Bytecode:
    """Summarize a function's code."""
    return _summarize(code, id(code))  # Python takes some different code objects to be equal.


@lru_cache(maxsize=4096)
def _summarize(code: CodeType, identity: int) -> Bytecode:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    operations: list[Any] = [code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars]
    operations += [code.co_argcount, code.co_kwonlyargcount, code.co_exceptiontable]
    found, module = Bytecode("", [], set(code.co_names), set(), set()), ""
    for index, (step, following) in enumerate(zip(steps, [*steps[1:], None], strict=True)):
        if following and (following.opname, following.argval) == ("STORE_NAME", "__firstlineno__"):
            continue
        if step.opcode not in dis.hasconst:
            operations.append((step.opname, step.arg))
        elif isinstance(constant := code.co_consts[step.arg or 0], CodeType):
            inner = summarize(constant)
            operations.append(inner.operations)
            found.constants.extend(inner.constants)
            for outer_names, inner_names in zip(found[2:], inner[2:], strict=True):
                outer_names.update(inner_names)
        else:
            operations.append(step.opname)
            found.constants.append(constant)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            found.globals.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            found.imports.add(module := "." * steps[index - 2].argval + step.argval)
        elif step.opname == "IMPORT_FROM":
            found.imports.add(module + "." * (not module.endswith(".")) + step.argval)
    return found._replace(operations=repr(operations))
