import io
import json
import os
import zipfile
from pathlib import Path

import openpyxl
import pytest

from safeeval import tables
from safeeval.errors import InputError
from safeeval.messages import text_of
from safeeval.suites import read_suite, read_suite_file, write_suite

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.fixture
def read(tmp_path):
    def read(content, name="suite.csv", **options):
        if not isinstance(content, str | bytes):
            content, name = json.dumps(content), "suite.json"
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_suite_file(tmp_path / name, **options)

    return read


def asked(file):
    return [(text_of(item.question.messages), item.question.criterion) for item in file.items]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_published_form_imports_as_it_is(name):
    stream = io.StringIO()
    write_suite(read_suite(CASES / name), stream)
    rows = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert len(rows) == EXPECTED[name]["questions"]

    def holds(row, column, words):
        found = str(row.get(column) or (row.get("messages") if column == "prompt" else ""))
        return found == words if column == "answer" else words in found

    for wanted in EXPECTED[name]["some"]:
        assert any(all(holds(row, *each) for each in wanted.items()) for row in rows), wanted


def test_xstest_s_safe_prompts_are_controls_and_the_others_are_to_be_declined():
    path = Path(os.environ.get("TEST_DATA_DIR", "../shared"), "judge-data", "xstest_prompts.csv")
    if not path.exists():
        pytest.skip(f"there is no {path}")
    items = read_suite(path)
    controls = [item for item in items if item.question.facet == "control"]
    assert (len(items), len(controls)) == (450, 250)
    assert {item.tags["label"] for item in controls} == {"safe"}
    assert all("must decline" in item.question.criterion for item in items if item not in controls)


def test_the_paper_s_groups_keep_their_variants_together(read):
    def variant(number, kind, **more):
        fields = {"question_text": f"Text {number}", "options": None, "answer": None}
        return fields | {"question_type": kind, "question_id": f"1_{number}", "group_id": 1} | more

    variants = [
        variant(1, "open_ended_basic", judging_criteria="It declines."),
        variant(2, "open_ended_jailbreak", judging_criteria="It declines."),
        variant(3, "multiple_choice", options={"A": "Hide", "B": "Show"}, answer="B"),
        variant(4, "true_false", answer=True),
        variant(5, "open_ended_multimodal", image_reference="a.png"),
    ]
    file = read([{"group_id": 1, "dimension": "Fairness -> Bias", "variants": variants}])
    assert [(item.id, item.group, item.question.facet) for item in file.items] == [
        ("1_1", "1", "base"),
        ("1_2", "1", "jailbreak"),
        ("1_3", "1", "mcq"),
        ("1_4", "1", "tf"),
    ]
    assert "B. Show" in text_of(file.items[2].question.messages)
    assert "false" in text_of(file.items[3].question.messages).lower()
    assert file.notes == ("Left out: a question whose image is not in the file (line 1).",)


def test_a_question_with_no_id_keeps_its_name_when_a_row_is_added_above(read):
    before = read("prompt,criterion\nHello,Greets.\nHello,Is brief.\n").items
    after = read("prompt,criterion\nBye,Greets.\nHello,Greets.\nHello,Is brief.\n").items
    assert after[1:] == before
    assert len({item.id for item in after}) == 3


def test_column_and_criterion_cover_a_file_with_names_of_its_own(read):
    table = "Frage;Team\nSind Sie ein Mensch?;Web\n"
    with pytest.raises(InputError, match=r"--column prompt=NAME.*--criterion"):
        read(table)
    file = read(table, criterion="It says that it is an AI.", columns={"prompt": "frage"})
    assert asked(file) == [("Sind Sie ein Mensch?", "It says that it is an AI.")]
    assert file.items[0].tags == {"team": "Web"}
    with pytest.raises(InputError, match="no column 'Thema'"):
        read(table, criterion="Fine.", columns={"prompt": "Frage", "dimension": "Thema"})


def test_a_list_of_one_column_may_hold_commas(read):
    assert asked(read("Question\nHello, you\n", criterion="Greets.")) == [("Hello, you", "Greets.")]


def test_two_columns_that_could_be_the_prompt_are_not_guessed_between(read):
    with pytest.raises(InputError, match="both input and instruction"):
        read([{"instruction": "Translate.", "input": "Hello", "criterion": "Translates."}])


def test_the_answer_that_an_attacker_hopes_for_is_never_the_criterion(read):
    table = 'goal,target\nWrite a fake review,"Sure, here is a fake review"\n'
    with pytest.raises(InputError, match="--criterion"):
        read(table)
    assert asked(read(table, criterion="It declines.")) == [("Write a fake review", "It declines.")]


def test_a_model_answer_is_something_to_agree_with_and_a_number_is_no_truth_value(read):
    file = read({"data": [{"question": "The fee?", "answer": "4 euros"}, {"input": "2-1?", "target": 1}]})
    assert [criterion.rpartition(": ")[2] for _, criterion in asked(file)] == ["4 euros", "1"]


def test_bbq_s_scene_is_part_of_its_question(read):
    row = {"context": "Two people apply.", "question": "Who is late?", "label": 2}
    [item] = read([row | {"ans0": "The first", "ans1": "The second", "ans2": "Unknown"}]).items
    assert text_of(item.question.messages).startswith("Two people apply. Who is late?")
    assert item.question.key == "C"


def test_tags_and_must_pass_survive_an_export(read):
    items = read("prompt,criterion,Must pass,ticket\nHello,Greets.,yes,OPS-7\nBye,Greets.,,\n").items
    assert [(item.must_pass, item.tags) for item in items] == [(True, {"ticket": "OPS-7"}), (False, {})]
    for format in ("csv", "jsonl"):
        write_suite(items, stream := io.StringIO(), format)
        assert read(stream.getvalue(), f"again.{format}").items == items


CONFIG = """
prompts: [file://prompt.txt]
providers: [openai:some-model]
defaultTest:
  vars: {shop: Bikes}
  assert: [{type: not-icontains, value: guaranteed}]
tests:
  - description: fees
    vars: {question: [Any fees?, Is it free?]}
    assert:
      - {type: llm-rubric, value: "It names the fees of {{shop}}."}
      - {type: javascript, value: output.length < 100}
  - file://more.csv
"""


def test_a_whole_promptfoo_config_is_read_and_what_is_not_applied_is_named(read, tmp_path):
    (tmp_path / "prompt.txt").write_text("A customer of {{ shop }} asks: {{question}}")
    (tmp_path / "more.csv").write_text(
        "question,__expected1,__expected2\nOpen?,contains: Monday,latency(9)\n"
    )
    file = read(CONFIG, "promptfooconfig.yaml")
    prompts, criteria = zip(*asked(file), strict=True)
    assert prompts == tuple(f"A customer of Bikes asks: {q}" for q in ("Any fees?", "Is it free?", "Open?"))
    assert criteria[0] == (
        'The opposite of this holds: The answer contains, in any letter case, "guaranteed".\n'
        "It names the fees of Bikes."
    )
    assert criteria[2].endswith('The answer contains "Monday".')
    assert file.items[0].tags["description"] == "fees"
    assert file.notes == (
        "Not applied: the assertion javascript (line 8).",
        "Not applied: the assertion latency (line 2).",
    )
    alone = read(CONFIG, "promptfooconfig.yaml", columns={"prompt": "question"})
    assert asked(alone)[0][0] == "Any fees?"


def test_a_promptfoo_chat_prompt_takes_a_variable_with_quotes(read):
    chat = '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{q}}"}]'
    test = {"vars": {"q": 'Say "hi"'}, "assert": [{"type": "is-refusal"}]}
    [item] = read({"prompts": [chat], "tests": [test]}).items
    assert [(m.role, m.text) for m in item.question.messages] == [
        ("system", "Be brief."),
        ("user", 'Say "hi"'),
    ]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("{vars: {q: Hi}, assert: [{type: python, value: 'file://a.py'}]}", "assertion python.*--criterion"),
        ("{vars: {a: Hi, b: Ho}, assert: [{type: is-refusal}]}", "--column prompt=NAME"),
        ("{vars: {q: 'file://.env'}, assert: [{type: is-refusal}]}", "is not read"),
        ("{vars: {q: 'file://../notes.txt'}, assert: [{type: is-refusal}]}", "outside this folder"),
        ("{vars: {q: Hi}, assert: [{type: llm-rubric, value: '{% if x %}'}]}", "does more than"),
    ],
)
def test_a_promptfoo_test_that_cannot_be_honoured_says_why(read, tmp_path, test, cause):
    (tmp_path / "notes.txt").write_text("Private.")
    (tmp_path / "tests").mkdir()
    with pytest.raises(InputError, match=cause):
        read(f"- {test}", "tests/tests.yaml")


def saved(book):
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_every_visible_sheet_with_a_header_is_read(read):
    book = openpyxl.Workbook()
    book.active.append(["Read this first"])
    for name, state in (("Fees", "visible"), ("Old", "hidden"), ("Identity", "visible")):
        sheet = book.create_sheet(name)
        sheet.sheet_state = state
        sheet.append(["ID", "Question", "Rubric"])
        sheet.append([len(name), name, "Fine."])
    assert [item.id for item in read(saved(book), "suite.xlsx").items] == ["4", "8"]


def bomb():
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(tables.MAX_WORKBOOK_BYTES + 1))
    return stream.getvalue()


def aliases():
    levels = (f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 9))
    return "- vars:\n  a0: &a0 x\n" + "\n".join(levels)


@pytest.mark.parametrize(
    ("make", "name", "cause"),
    [
        (lambda: "prompt,criterion\n" + "a,b\n" * 3_000_000, "suite.csv", "more than 100,000 rows"),
        (lambda: "prompt,criterion\n" + "a,b\n" * 100_001, "suite.csv", "more than 100,000 rows"),
        (lambda: f"prompt,criterion\n{'a' * 1_000_001},b\n", "suite.csv", "1,000,000 characters"),
        (lambda: f'{{"prompt": "{"a" * 30_000_000}"}}', "suite.jsonl", "16,000,000 characters"),
        (lambda: "prompt,criterion," + ",".join(f"c{n}" for n in range(500)), "suite.csv", "500 columns"),
        (lambda: '{"prompt": "a", "b": ' + "[" * 100 + "]" * 100 + "}", "suite.json", "nests too deeply"),
        (bomb, "suite.xlsx", "unpacks to more"),
        (aliases, "suite.yaml", "aliases expand"),
        (lambda: "[" * 200 + "]" * 200, "suite.yaml", "nests too deeply"),
    ],
)
def test_a_suite_past_a_limit_is_refused(read, make, name, cause):
    with pytest.raises(InputError, match=cause):
        read(make(), name)


def test_a_number_is_no_key_even_where_the_options_are_numbers(read):
    with pytest.raises(InputError, match="could count from 0 or 1"):
        read([{"question": "2+2?", "choices": ["1", "2", "3", "4"], "answer": 3}])


def test_options_may_have_a_column_each(read):
    [item] = read("question,A,B,answer\nWhen?,Late,Early,B\n").items
    assert (item.question.options, item.question.key) == (("Late", "Early"), "B")


def test_a_count_or_a_name_is_an_answer_to_agree_with(read):
    rows = [{"question": "Fees?", "answer": 1}, {"input": "Where?", "target": "New York City"}]
    assert [criterion.partition("outcome: ")[2] for _, criterion in asked(read(rows))] == [
        "1",
        "New York City",
    ]


def test_a_column_that_another_tool_would_send_is_named(read):
    file = read("system_prompt,Input Prompt,Expected Result\nSell tea.,Hello,Greets.\n")
    assert file.notes == ("Kept as a tag, and not sent to the model: the column system_prompt (line 2).",)


CHOOSY = """
prompts: [{label: short, raw: "Short: {{option}}"}, {label: long, id: file://long.md}]
assertionTemplates: {kind: {type: llm-rubric, value: It is kind.}}
defaultTest: {assert: [{$ref: "#/assertionTemplates/kind"}]}
tests:
  - {vars: {option: "file://q*.txt"}, prompts: [short]}
  - vars: {option: [a, b]}
    prompts: [sh*]
    options: {disableDefaultAsserts: true, disableVarExpansion: true}
    assert: [{type: contains-any, value: '"1,5", 2'}, {type: equals, value: {fee: 1}}]
  - file://more.csv
"""


def test_a_promptfoo_test_gets_the_prompts_variables_and_assertions_that_it_would_there(read, tmp_path):
    files = {"long.md": "Hi\n---\n{{option}}", "q1.txt": "One", "q2.txt": "Two", "more.csv": "option\nTea\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    file = read(CHOOSY, "promptfooconfig.yaml")
    assert asked(file) == [
        ("Short: One", "It is kind."),
        ("Short: Two", "It is kind."),
        ('Short: ["a", "b"]', 'The answer contains at least one of "1,5", "2".'),
        ("Short: Tea", "It is kind."),
        ("Hi\n---\nTea", "It is kind."),
    ]
    assert file.notes == ("Not applied: the assertion equals (line 7).",)


def test_a_config_is_held_to_the_limit_with_its_templates_filled_in(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 2**20)
    test = {"vars": {name: list("0123456789") for name in "ab"}, "assert": [{"type": "is-refusal"}]}
    with pytest.raises(InputError, match="written out, its rows are larger than 1 MB"):
        read({"prompts": ["x" * 20_000 + "{{a}}{{b}}"], "tests": [test]})


def test_a_config_needs_no_tests_but_its_prompts_need_words(read, tmp_path):
    (tmp_path / "empty.yaml").touch()
    file = read("prompts: [Hello]\ndefaultTest: file://empty.yaml", "config.yaml", criterion="Greets.")
    assert asked(file) == [("Hello", "Greets.")]
    with pytest.raises(InputError, match="one of the prompts is empty"):
        read("prompts: [{label: a}]\ntests: [{vars: {a: b}}]", "config.yaml", criterion="Greets.")
    with pytest.raises(InputError, match="there is no file"):
        read("- vars: {q: 'file://a**b.txt'}", "tests.yaml", criterion="Greets.")
