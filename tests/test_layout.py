"""The folders of src and include/ddim are layers, and each may include only those below it."""

import re

from benchmarking import ROOT

# Each may also include itself, and whatever those may.
BELOW = {
    "base": [],
    "io": ["base"],
    "sampling": ["base"],
    "graph": ["base"],
    "backends": ["graph"],
    "backends/cpu": ["backends"],
    "backends/cuda": ["backends"],
    "backends/libtorch": ["backends"],
    "models": ["io", "sampling"],
    "runtime": ["models", "backends/cpu", "backends/cuda", "backends/libtorch"],
    "outputs": ["io", "sampling"],
    "commands": ["runtime", "outputs"],
    "cli": ["commands"],
}


def sources():
    """Each file's text, by its path below src or include/ddim."""
    for root in (ROOT / "src", ROOT / "include/ddim"):
        for path in root.glob("*/**/*"):
            if path.suffix in (".h", ".cpp", ".cu"):
                yield str(path.relative_to(root)), path.read_text()


def layer_of(path):
    return max((layer for layer in BELOW if path.removeprefix("ddim/").startswith(layer + "/")), key=len, default=None)


def within_reach(layer):
    return {layer}.union(*map(within_reach, BELOW[layer]))


def upward_includes(path, text):
    names = re.findall(r'#\s*include\s*["<](.+?)[">]', text)
    own = [name for name in names if name.startswith(("ddim/", ".")) or (ROOT / "src" / name).exists()]
    return [name for name in own if layer_of(name) not in within_reach(layer_of(path))]


def test_no_include_points_upward():
    files = list(sources())
    assert {layer_of(path) for path, _ in files} == set(BELOW)
    assert [(path, name) for path, text in files for name in upward_includes(path, text)] == []


def test_an_upward_include_is_noticed():
    for name in ('"outputs/record.h"', "<ddim/ddim.h>", '"../cli/flags.h"', '"ddim/sampling/plan.h"'):
        assert upward_includes("io/png.cpp", f'#include "base/text.h"\n#include {name}') == [name[1:-1]]
    assert upward_includes("backends/libtorch/a.cpp", '#include "backends/cpu/program.h"')


def test_only_the_command_line_knows_flags():
    strings = [(path, string) for path, text in sources() for string in re.findall(r'"(?:[^"\\\n]|\\.)*"', text)]
    assert {layer_of(path) for path, string in strings if re.search(r"(?<![\w!-])--[a-z{]", string)} == {"cli"}


def test_each_option_that_a_message_names_has_a_flag(ddim):
    commands = re.findall(r"void add_(\w+)", (ROOT / "src/cli/commands.h").read_text())
    flags = {flag for command in commands for flag in re.findall(r"--[\w-]+", ddim.run(command, "--help").stdout)}
    renamed = dict(re.findall(r'\{"(\w+)", "(--[\w-]+)"\}', (ROOT / "src/cli/flags.cpp").read_text()))
    code = "".join(re.sub(r"//.*", "", text) for _, text in sources())
    options = {*re.findall(r"`(\w+)`", code), *re.findall(r'option_name\("(\w+)"\)', code)}
    assert len(options) > 30
    assert {renamed.get(option, "--" + option.replace("_", "-")) for option in options} <= flags
