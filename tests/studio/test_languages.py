"""Whatever a page can say has a translation, and Arabic input is read."""

import ast
import json
import re

import pytest

from isharah.studio.corpus import errors, people
from isharah.studio.corpus.causes import READERS_FAULTS
from isharah.studio.routes.gate import PAGES
from isharah.web import STATIC

# Errors without a code, by function. Only commands meet them, or only a program that is not one of our pages.
UNCODED = {"store.py": {"__init__", "create", "_migrate"}, "people.py": {"find"}, "requests.py": {"sent", "decode"}}
UNCODED["cuts.py"] = {"from_losslesscut"}  # which passes on a reader's message


def calls(tree, *names):
    return [each for each in ast.walk(tree) if isinstance(each, ast.Call) and ast.unparse(each.func) in names]


def server_code():
    files = [*PAGES.parent.glob("corpus/*.py"), *PAGES.parent.glob("routes/*.py")]
    return [(file.name, ast.parse(file.read_text("utf-8"))) for file in files if file.name != "backup.py"]


@pytest.mark.parametrize("code", set(json.loads((STATIC / "languages.json").read_text("utf-8"))) - {"en"})
def test_every_text_and_error_is_translated(code):
    texts = {text for file in PAGES.glob("*.js") for text in re.findall(r'\bt\(\s*"([^"]+)"', file.read_text("utf-8"))}
    kinds = [each.__name__ for each in (errors.RefusalError, *errors.RefusalError.__subclasses__())]
    texts |= {ast.literal_eval(call.args[0]) for _, tree in server_code() for call in calls(tree, *kinds)}
    translated = json.loads((PAGES / f"{code}.json").read_text("utf-8"))
    assert texts | set(READERS_FAULTS.values()) == set(translated)
    for text, translation in translated.items():
        assert set(re.findall(r"{\w+}", text)) == set(re.findall(r"{\w+}", translation)), text
    assert f'<p lang="{code}"' in (PAGES / "locked.html").read_text("utf-8")


def test_no_error_that_a_page_can_meet_lacks_a_code():
    for name, tree in server_code():
        functions = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
        assert {each.name for each in functions if calls(each, "InputError")} <= UNCODED.get(name, set()), name


def test_the_faults_of_real_tables_are_recognised(team):
    def causes(content, name="a.csv"):
        answer = team["lead"].post("/api/sentences", params={"name": name}, content=content)
        return [each["code"].format_map(each["values"]) for each in answer.json()["causes"]]

    assert causes("id,text,topic\na,A,\na,B,\n,C,\nd,,x\ne,E,,more\nf,#REF!,\n1E+15,G,\ns1,New,\n") == [
        "Row 3 repeats the id a of row 2.",
        "Row 4 has no id.",
        "Row 5 has neither text nor glosses.",
        "Row 6 has more cells than there are columns.",
        "A formula in row 7 has failed.",
        "The id in row 8 was rounded. Format its column as text.",
        "Row 9 differs from the existing sentence s1.",
    ]
    assert causes("") == ["The file is empty."]
    assert causes("a,b\n1,2\n") == ["The table has no column id."]
    assert causes("id,topic\n1,2\n") == ["The table has no column text."]
    assert causes("id,text\n1,مرحبا بكم\n".encode("cp1256")) == ["Save the file as “CSV UTF-8”."]
    assert causes("id,text", "a.xlsx") == ["The workbook is damaged."]


def test_arabic_headers_and_digits(team):
    def add(content):
        return team["lead"].post("/api/sentences?name=a.csv", content=content).json()

    assert add("الرقم,الجملة,الموضوع,رموز الاشارات\n72,أين السوق؟,تسوق,سوق اين\n")["added"] == 1
    assert add("id,text\n\u0667\u0662,أين السوق؟\n")["unchanged"] == 1
    (found,) = team["lead"].get("/api/sentences?words=\u0667\u0662").json()["rows"]
    assert (found["code"], found["topic"], found["gloss"]) == ("72", "تسوق", "سوق اين")
    assert people.find(team.corpus, "\u0662")["code"] == "02"
