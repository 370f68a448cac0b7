import pytest

from cesaro import plots
from cesaro._util import text


def test_a_terminal_gets_one_line_without_control_characters():
    assert text.terminal("a\x1b[2J\nb\u202e\udc80") == r"a\x1b[2J\nb\u202e\udc80"
    assert text.terminal("état 北 [red]") == "état 北 [red]"


@pytest.mark.parametrize("label", ["_hidden", r"$\frac$", r"a\$b$", "5$ or 6$"])
def test_matplotlib_draws_the_label_as_it_is(label):
    ax = plots.blank_figure().add_subplot()
    ax.plot([0, 1], label=text.figure(label))
    (entry,) = ax.legend().get_texts()
    drawn, is_math = entry._preprocess_math(entry.get_text())
    assert (drawn.lstrip("\u200b"), is_math) == (label, False)


def test_latex_and_markdown():
    assert text.latex(r"50% a_b \input{x}") == r"50\% a\_b \textbackslash{}input\{x\}"
    assert text.markdown("a|b <i> [x](y)\n") == r"a\|b \<i\> \[x\](y)\\n"


def test_file_names_stay_in_their_folder_and_stay_distinct():
    labels = ["a/b", "a:b", "a-b", "../..", "", ".", "CON", "nul.txt", "北", "x" * 300, "x" * 301]
    names = list(map(text.file_name, labels))
    assert len(set(names)) == len(labels)
    assert text.file_name("riverswim") == "riverswim"
    for name in names:
        assert name.replace("-", "").replace("_", "").replace(".", "").isalnum()
        assert name.split(".")[0].lower() not in ("", "con", "nul")
        assert len(name) < 100


def test_columns_line_up_on_screen_with_wide_characters():
    assert text.aligned([["水田", "1"], ["dry", "10"]], 1) == [["水田", " 1"], ["dry ", "10"]]
