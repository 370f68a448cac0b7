"""Writes `api.md` from the docstrings: ``python docs/build_api.py``."""

import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from pathlib import Path

import cesaro

PAGE = Path(__file__).with_name("api.md")
PACKAGES = [
    "envs", "chains", "planning", "confidence", "learners", "bounds", "simulation", "analysis",
    "experiments", "plots", "report", "estimation", "gym", "trials", "lq", "formats", "compiling",
]  # fmt: skip
LOW_LEVEL = {
    "chains": ["strong_components"],
    "planning": ["Optimum", "solve_rows", "violation"],
    "confidence": ["path_width"],
    "learners": ["learner_class"],
    "simulation": ["Simulation", "checkpoint_times", "uses_bulk"],
    "plots": ["Line", "Sample", "axes", "blank_figure", "render"],
    "formats": ["read"],
    "lq": ["Simulation"],
}
CONSTANTS = {
    "ASSIST": "What a stepwise learner's `act` returns to have its `assist` called.",
    "STATE": "In a kernel, `statistics.clock[STATE]` is the current state.",
    "TIME": "In a kernel, `statistics.clock[TIME]` is the number of steps played.",
}
INTRODUCTION = """# API reference

Built from the docstrings by `python docs/build_api.py`. Every function of `cesaro` itself that
takes a model takes its name or its path too. `solve`, `evaluate`, `simulate`, `save`, `analyze`
and `compare` also take a linear-quadratic system. [Low-level names](#low-level-names) come last."""
LOW_LEVEL_INTRODUCTION = """# Low-level names

These are for building other tools on Cesaro. Some of them do not check their input."""
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def prose(thing):
    def as_list(section):
        entries = re.split(r"\n(?=\S)", textwrap.dedent(section[2]).strip())
        items = (re.sub(r"^([\w, *]+):", r"`\1`:", " ".join(it.split())) for it in entries)
        return f"{section[1]}:\n\n" + "".join(f"- {item}\n" for item in items)

    return SECTION.sub(as_list, inspect.getdoc(thing) or "").replace("``", "`").strip()


def signature(function):
    def written(parameter):
        bare = parameter.replace(annotation=parameter.empty)
        plain = isinstance(bare.default, int | float | str | tuple | None)
        return bare if plain or bare.default is bare.empty else bare.replace(default=...)

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Exceptions take what their built-in base takes.
        return ""
    shown = [written(it) for it in parameters if it.name != "self" and it.name[0] != "_"]
    return str(inspect.Signature(shown)).replace("=Ellipsis", "=...")


def members(cls):
    for name, member in vars(cls).items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if name[0] != "_" and (is_property or is_method) and member.__doc__:
            call = "" if is_property else signature(getattr(cls, name))
            summary = prose(member if is_property else getattr(cls, name))
            yield f"- **`.{name}{call}`** " + textwrap.indent(summary, "  ").strip()


def entry(name, thing):
    thing = getattr(thing, "py_func", thing)
    yield f"### {name}\n\n`{name}{signature(thing)}`\n\n{prose(thing)}"
    if inspect.isclass(thing) and (listed := "\n".join(members(thing))):
        yield f"Members:\n\n{listed}"


def public_names(module):
    lazy = dir(module) if "__dir__" in vars(module) else []
    return sorted({*vars(module).get("__all__", []), *lazy}, key=lambda it: (it.lower(), it))


def build():
    main, low_level, described = [], [], []
    for module in [cesaro, *(import_module(f"cesaro.{name}") for name in PACKAGES)]:
        entries, apart, elsewhere = [], [], []
        for name in public_names(module):
            thing = getattr(module, name)
            if module is cesaro and name in cesaro._TAKE_ANY_MODEL:
                thing = thing.__wrapped__
            if not callable(thing):
                if name in CONSTANTS:
                    entries.append(f"### {name}\n\n{CONSTANTS[name]}")
            elif any(thing is known for known in described):
                elsewhere.append(f"`{name}`")
            else:
                described.append(thing)
                is_low = name in LOW_LEVEL.get(module.__name__.removeprefix("cesaro."), ())
                (apart if is_low else entries).extend(entry(name, thing))
        also = [f"Also here, and described above: {', '.join(elsewhere)}."] if elsewhere else []
        main += [f"## {module.__name__}", prose(module), *also, *entries]
        low_level += [f"## {module.__name__}, low-level", *apart] if apart else []
    return "\n\n".join([INTRODUCTION, *main, LOW_LEVEL_INTRODUCTION, *low_level]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
