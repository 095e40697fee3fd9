import pytest

KIND = "start: https://shop.example/\npages:\n  page:\n    steps:\n      - {press: Enter}\n      - "
FETCH = "\nfetch: {levels: [browser]}\n"
LOGIN = "start: https://shop.example/\npages: {page: {}}\nlogin:\n  url: https://shop.example/in\n"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("{clik: a}", '"click"?'),
        ("click", '{click: "#accept"}'),
        ("click: #accept", 'Write "#accept"'),
        ("click: div #accept", 'Write "div #accept"'),
        ("{click: 'a['}", "not a CSS selector"),
        ("{click: 'text=Accept'}", "{click: button, text: Accept}"),
        ("{click: 'a::text'}", "needs an element"),
        ("{click: a, value: x}", "only `fill` and `select`"),
        ("{value: x}", "needs an action"),
        ("{fill: input}", "needs a `value`"),
        ("{fill: input, value: x, press: Enter}", "a step each"),
        ("{fill: input, value: '{town}'}", "nothing fills {town}"),
        ("{fill: input, value: '{TOWN}'}", "${TOWN}"),
        ("{fill: input, value: '{city.nme}'}", '"name"?'),
        ("{fill: input, value: '{{city.name}}'}", "single braces"),
        ("{fill: input, value: {city.name}}", "quotes"),
        ("{press: Entr}", '"Enter"?'),
        ("{press: Enter, optional: true}", "remove its `optional`"),
        ("{wait: .rows}", "`wait_for`"),
        ("{wait: 1h}", "at most 300 s"),
        ("{scroll: 0}", "1"),
    ],
)
def test_a_wrong_step_is_refused_at_its_line(refusal, step, words):
    message = refusal(f"{KIND}{step}{FETCH}inputs: {{city: [{{name: Leeds}}]}}")
    assert words in message
    assert all(line.startswith("shop.yaml:6: ") for line in message.splitlines())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (KIND + "{click: a}", "levels: [http, browser]"),
        (KIND + "{click: a}" + "\n      - {click: a}" * 49 + FETCH, "at most 50"),
        (LOGIN, "`fill` is missing"),
        (LOGIN + "  fill: {a: b}\n  steps: {click: a}", "Keep one"),
        (LOGIN + "  fill: {a: b}\n  token: auth", "Sign in with `steps`"),
        (LOGIN + "  steps: {fill: a, value: '{user}'}\ninputs: {user: [a]}", "signs in once"),
    ],
)
def test_steps_that_do_not_fit_their_source_are_refused(refusal, text, words):
    assert words in refusal(text)


def test_a_start_is_made_for_each_input_that_its_steps_or_later_ones_enter(load):
    source = load("""
start: [https://shop.example/towns, https://shop.example/makes]
inputs: {town: [Leeds, Hull], make: [Ford], year: [2020, 2021]}
fetch: {levels: [browser]}
pages:
  towns: {match: /towns, steps: {fill: input, value: "{town}"}}
  makes: {match: /makes, steps: {fill: input, value: "{make}"}, follow: {css: a, page: years}}
  years: {steps: {select: select, value: "{year}"}}
""")
    assert [(start.kind, *start.context.variables.values()) for start in source.starts] == [
        ("towns", "Leeds"),
        ("towns", "Hull"),
        ("makes", "Ford", 2020),
        ("makes", "Ford", 2021),
    ]


def test_a_password_that_is_written_in_a_step_is_not_stored(load):
    source = load(f"""{LOGIN.replace("pages: {page: {}}", "fetch: {levels: [browser]}")}  steps:
    - {{fill: "#email", value: me@shop.example}}
    - {{fill: "#word", value: 73919}}
pages:
  page:
    steps: [{{fill: "#keyword", value: oats}}, {{fill: "[type=password]", value: open-sesame}}]
""")
    kept = source.text + source.spec.model_dump_json()
    found = [text for text in ("me@shop.example", "73919", "oats", "open-sesame") if text in kept]
    assert found == ["me@shop.example", "oats"]
    assert source.secrets.expand(source.spec.login.steps[1].value) == "73919"
