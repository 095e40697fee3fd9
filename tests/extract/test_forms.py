from urllib.parse import parse_qsl

import pytest

from thresher.extract.document import BadPage
from thresher.extract.forms import form_request, has_form
from thresher.model.request import Request

from support.documents import document

SITE = "https://site.example"


def send(body, selector="form", **fill):
    return form_request(document(body, url=f"{SITE}/a/b?q=old#top"), selector, tuple(fill.items()))


@pytest.mark.parametrize(
    ("controls", "sent"),
    [
        ("<input type=hidden name=t value=' x'><input name=e><input value=1>", "t= x&e="),
        ("<input name=a disabled><input name=b readonly value=1>", "b=1"),
        ("<fieldset disabled><legend><input name=a></legend><input name=b></fieldset>", "a="),
        ("<input type=checkbox name=a checked><input type=checkbox name=b>", "a=on"),
        ("<input type=radio name=r value=1 checked><input type=radio name=r checked>", "r=on"),
        ("<select name=s><option disabled>0<option> a  b<option>c</select>", "s=a b"),
        ("<select name=s><option selected disabled>0<option>1</select>", ""),
        ("<select name=s multiple><option selected>1<option selected value=2></select>", "s=1&s=2"),
        ("<textarea name=t>\na\nb</textarea>", "t=a\r\nb"),
        ("<input type=reset name=r><button name=a value=1></button><button name=b>", "a=1"),
        ("<input type=image name=go>", "go.x=0&go.y=0"),
        ("<input name=a form=other></form><input name=b form=f><input name=c>", "b="),
        ("<template><input name=a></template>", ""),
    ],
)
def test_fields(controls, sent):
    request = send(f"<form id=f method=POST>{controls}</form>")
    assert request.form == tuple(parse_qsl(sent, keep_blank_values=True))


@pytest.mark.parametrize(
    ("form", "url"),
    [
        ("<form action=''>", "/a/b"),
        ("<base href=/c/><form>", "/a/b"),
        ("<base href=/c/><form action='d?x=1#y'>", "/c/d"),
        ("<form method=post><button formaction=/e formmethod=get></button>", "/e"),
    ],
)
def test_a_get_form_replaces_the_query(form, url):
    request = send(f"<meta charset=utf-8>{form}<input name=q><input name=x disabled>", q="ü ${KEY}")
    assert request == Request(f"{SITE}{url}?q=%C3%BC+${{KEY}}")


def test_a_query_is_in_the_encoding_of_the_page():
    assert send("<meta charset=latin1><form>", q="ü").url.endswith("?q=%FC")


def test_fill_replaces_adds_and_chooses_the_button():
    body = "<form method=post><input name=a><input name=b><input type=submit name=clear>"
    request = send(f"{body}<input type=submit name=go>", new="1", go="Go", a="${A}")
    fields = (("a", "${A}"), ("b", ""), ("go", "Go"), ("new", "1"))
    assert request == Request(f"{SITE}/a/b?q=old", "POST", form=fields)


@pytest.mark.parametrize("selector", ["form", "#box", "#login", "[name=user]", "body"])
@pytest.mark.parametrize(
    "login",
    [
        "<form id=login action=/in><input name=user><input type=hidden name=t value=1></form>",
        "<table><form id=login action=/in><tr><td><input name=user>"
        "<input type=hidden name=t value=1></td></tr></form></table>",
    ],
)
def test_finding_the_form(selector, login):
    body = f"<form><input name=q></form><div id=box>{login}</div><input name=stray>"
    assert send(body, selector, user="jo").url == f"{SITE}/in?user=jo&t=1"
    assert has_form(document(body), selector, ["user", "t"])
    assert not has_form(document(body), selector, ["user", "q"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [("<p>", "no form"), ("{}", "no form"), ("<form action='javascript:go()'>", "script")],
)
def test_no_form_to_send(body, cause):
    with pytest.raises(BadPage, match=cause):
        send(body)
