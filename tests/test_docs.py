"""Every example in the manual runs: Python blocks, and the eaastats lines of shell blocks, in the page's order."""

import re
import shlex

import pytest
from matplotlib import pyplot
from support import ROOT

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("^(import|eaastats) ", page.read_text("utf-8"), re.M)
]


@pytest.mark.filterwarnings("ignore::eaastats.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("eaastats "):
                status, _, errors = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, errors
    pyplot.close("all")
