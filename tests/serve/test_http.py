"""`tallybayes serve`, as a client on loopback sees it."""

import asyncio
import contextlib
import datetime as dt
import hashlib
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, load
from tallybayes.atomic import locked
from tallybayes.serve import served_file
from tests.servers import serving
from tests.support import ROOT, WEATHER, program, run

TOKEN = "open-sesame"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
TRAINING = {
    "note": ["cheap pills now", "team lunch today", "cheap offer", "lunch agenda", "a poem"],
    "city": ["Oslo", "Rome", "Oslo", None, "Rome"],
    "age": [20, 30, 25, None, 50],
    "day": [dt.date(2024, 1, day) for day in range(1, 6)],
    "label": ["spam", "ham", "spam", "ham", "ünsure"],
}
ROW = {"note": "cheap lunch", "city": "Oslo", "age": 22.5, "day": "2024-01-02"}
ROWS = [ROW, dict.fromkeys(ROW), {**ROW, "note": "poem", "age": 60, "unused": [1]}]


def fit():
    return NaiveBayes(kinds={"note": "text"}).fit(TRAINING, "label")


def connect(server):
    return http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)


def call(server, path, body=None, token=TOKEN, **headers):
    headers = {"Content-Type": "application/json", **headers}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if isinstance(body, dict | list):
        body = json.dumps(body)
    with contextlib.closing(connect(server)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@pytest.fixture
def path(tmp_path):
    fit().save(tmp_path / "model.tally")
    return tmp_path / "model.tally"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It has no token, and does not learn."""
    path = tmp_path_factory.mktemp("served") / "model.tally"
    fit().save(path)
    with serving("serve", path, "--port", 0) as running:
        yield running


@pytest.fixture
def learner(path):
    with serving("serve", path, "--port", 0, "--learn", token=TOKEN) as running:
        yield running


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top": 2, "reasons": 2},
        {"min_probability": 0.9, "reasons_for": "ham"},
        {"threshold": {"ham": 0.01}, "top": None},
        {"costs": {"ham": {"spam": 100}}},
    ],
)
def test_answers_are_the_library_s(server, options):
    for rows in (ROWS, ROWS[:1], ROWS * 400, []):
        expected = fit().predict_table(rows, **options).to_pylist()
        answer = {"rows": expected, "notes": []}
        assert call(server, "/predict", {"rows": rows, **options}) == (200, answer)


def test_familiarity_is_passed_on_and_noted(learner, path):
    texts = [
        f"my {a} {b} is late" for a in ("card", "cash", "loan") for b in "abcdefghijklmnopqrst"
    ]
    model = NaiveBayesCV(kinds="text").fit(texts, [text.split()[1] for text in texts])
    model.save(path)
    rows = [{"text": text} for text in [texts[0], *["quartz zebra xylophone"] * 20]]
    with pytest.warns(UserWarning, match="unfamiliar") as caught:
        expected = model.predict_table(rows, min_familiarity=0.02).to_pylist()
    assert [row["prediction"] for row in expected[:2]] == ["card", None]
    answer = call(learner, "/predict", {"rows": rows, "min_familiarity": 0.02})[1]
    for row in [*rows[:2], {"text": None}]:
        alone = call(learner, "/predict", {"rows": [row]})[1]
        assert alone == {"rows": model.predict_table([row]).to_pylist(), "notes": []}
    assert answer == {"rows": expected, "notes": [str(each.message) for each in caught]}


def test_clients_that_arrive_together_get_only_their_own_notes_and_errors(server):
    rows = [{**ROW, "age": age} for age in range(18, 58)]
    rows[7]["city"], rows[9]["age"] = "Secretville", "secret"
    connections = [connect(server) for _ in rows]
    # While it is stopped, the requests pile up.
    for part in (slice(20), slice(20, 40)):
        subprocess.run(["kill", "-STOP", str(server.process.pid)], check=True)
        for connection, row in zip(connections[part], rows[part], strict=True):
            body = json.dumps({"rows": [row]})
            connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        subprocess.run(["kill", "-CONT", str(server.process.pid)], check=True)
        for connection, row in zip(connections[part], rows[part], strict=True):
            answer = json.load(connection.getresponse())
            connection.close()
            assert answer == call(server, "/predict", {"rows": [row]})[1]
            assert ("secret" in str(answer).lower()) == ("secret" in str(row).lower())
    assert "secret" not in server.log.lower()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"rows": [', 400, "not JSON"),
        (b'{"rows": ["\xff"]}', 400, "UTF-8"),
        ("[" * 100_000, 400, "not JSON"),
        ([ROW], 422, '"rows"'),
        ({"rows": ["text"]}, 422, "Row 0 .* not an object"),
        ({"rows": [ROW, {"note": "", "City": ""}]}, 422, "Row 1 has no column 'city'.*'City'"),
        ({"rows": [{**ROW, "age": "old"}]}, 422, "'age' should hold numbers"),
        ({"rows": [{**ROW, "note": {"a": 1}}]}, 422, "an object in 'note'"),
        ({"rows": [ROW], "tops": 1}, 422, "no option 'tops'"),
        ({"rows": [ROW], "top": "1"}, 422, "top is"),
        ({"rows": [ROW], "reasons": 10**9}, 422, "reasons is"),
        ({"rows": [ROW], "costs": [[1], [1, 2]]}, 422, "costs"),
        ({"rows": [ROW], "threshold": {"eggs": 0.5}}, 422, "no class 'eggs'"),
        ({"rows": [ROW] * 3000, "reasons": 1000}, 413, "3,000 rows"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(server, body, status, cause):
    found, answer = call(server, "/predict", body)
    assert found == status
    assert re.search(cause, answer["error"])


def test_an_oversized_body_is_refused_whether_or_not_its_length_is_given(server):
    for body in (b" " * 11 * 2**20, iter([b" " * 2**20] * 11)):
        status, answer = call(server, "/predict", body)
        assert (status, "10 MiB" in answer["error"]) == (413, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://pages.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example:8000"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
def test_a_web_page_is_refused(server, headers):
    assert call(server, "/predict", {"rows": [ROW]}, **headers)[0] == 403
    assert call(server, "/health", **headers)[0] == 403


def test_a_form_is_refused_and_local_names_are_not(server):
    assert call(server, "/predict", {"rows": []}, **{"Content-Type": "text/plain"})[0] == 415
    for host in ("localhost:1", "[::1]:1", "LOCALHOST"):
        assert call(server, "/health", Host=host)[0] == 200


def test_learning_is_off_by_default(server):
    assert call(server, "/learn", {"rows": [{**ROW, "label": "ham"}]})[0] == 403


def test_it_will_not_start_unsafely_or_on_a_port_in_use(server, path):
    environment = {**os.environ, "TALLYBAYES_TOKEN": " "}
    # With no model at that path, a server that failed to refuse would still never listen.
    for flags in (["--learn"], ["--host", "0.0.0.0"]):
        result = run("serve", path.with_name("absent"), *flags, status=1, env=environment)
        assert "TALLYBAYES_TOKEN" in result.stderr
    assert "in use" in run("serve", path, "--port", server.port, status=1).stderr


def test_the_token_and_the_openapi_document(learner):
    for token in (None, "wrong", "é"):
        for endpoint, body in [
            ("/predict", {}),
            ("/learn", {}),
            ("/openapi.json", None),
            ("/", None),
        ]:
            assert call(learner, endpoint, body, token)[0] == 401
    assert call(learner, "/health", token=None)[0] == 200
    assert call(learner, "/predict", {"rows": []}, Host="proxy.example")[0] == 200

    paths = call(learner, "/openapi.json")[1]["paths"]
    for endpoint, row in [("/predict", ROW), ("/learn", {**ROW, "label": "ham"})]:
        post, body = paths[endpoint]["post"], {"rows": [row]}
        request = post["requestBody"]["content"]["application/json"]["schema"]
        answer = post["responses"]["200"]["content"]["application/json"]["schema"]
        assert request["properties"]["rows"]["items"]["required"] == list(row)
        jsonschema.validate(body, request)
        jsonschema.validate(call(learner, endpoint, body)[1], answer)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"rows": [{**row, "age": "old"}]}, request)


def test_it_follows_the_file_but_not_into_damage(learner, path):
    def answer():
        return call(learner, "/predict", {"rows": [ROW]})[1]["rows"]

    other = NaiveBayes().fit({"age": [1, 50], "label": [10, 20]}, "label")
    other.save(path)
    expected = other.predict_table([ROW]).to_pylist()
    assert answer() == expected
    good = path.read_bytes()
    assert call(learner, "/health")[1]["sha256"] == hashlib.sha256(good).hexdigest()

    path.write_bytes(good[:-9])
    assert answer() == expected
    assert "truncated" in call(learner, "/health")[1]["problem"]
    assert call(learner, "/learn", {"rows": [{"age": 3, "label": 10}]})[0] == 503
    assert path.read_bytes() == good[:-9]
    path.unlink()
    assert answer() == expected

    path.write_bytes(good)
    assert call(learner, "/learn", {"rows": [{"age": 3, "label": "10"}]})[0] == 200
    assert load(path).classes_.tolist() == [10, 20]
    assert call(learner, "/health")[1]["problem"] is None


def test_a_change_is_seen_that_keeps_the_file_s_size_and_time(learner, path):
    good, status = path.read_bytes(), path.stat()
    path.write_bytes(good[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # As `cp -p` may.
    assert call(learner, "/health")[1]["problem"]


def test_a_change_within_one_tick_of_the_file_s_clock_is_seen_later(path, monkeypatch):
    status, good = path.stat(), path.read_bytes()
    now = status.st_ctime
    monkeypatch.setattr(served_file, "os", SimpleNamespace(stat=lambda _: status))
    monkeypatch.setattr(served_file, "time", SimpleNamespace(time=lambda: now))
    log = []
    served = served_file.ServedFile(str(path), None, log.append)
    fit().partial_fit([{**ROW, "label": "ham"}], "label").save(path)
    now += 3
    assert asyncio.run(served.newest()).sha256 != hashlib.sha256(good).hexdigest()
    assert len(log) == 1


def test_a_request_is_learnt_whole_or_not_at_all(learner, path):
    good = {**ROW, "label": "eggs"}
    for bad in (ROW, {**good, "age": "old"}, {**good, "label": None}):
        assert call(learner, "/learn", {"rows": [good, bad]})[0] == 422
    answer = call(learner, "/learn", {"rows": [good]})[1]
    assert answer["learnt"] == 1
    assert "'eggs'" in answer["notes"][-1]
    expected = fit().partial_fit([good], "label").predict_table(ROWS).to_pylist()
    assert call(learner, "/predict", {"rows": ROWS})[1]["rows"] == expected
    assert load(path).predict_table(ROWS).to_pylist() == expected


def test_no_acknowledged_row_is_lost_to_a_command_or_a_kill(learner, path, tmp_path):
    pd.DataFrame([{**ROW, "label": "spam"}] * 100).to_csv(tmp_path / "more.csv", index=False)
    done = threading.Event()

    def teach():
        n_rows = 0
        while not done.is_set():
            assert call(learner, "/learn", {"rows": [{**ROW, "label": "ham"}]})[0] == 200
            assert call(learner, "/predict", {"rows": [ROW]})[0] == 200
            n_rows += 1
        return n_rows

    with ThreadPoolExecutor() as pool:
        teachers = [pool.submit(teach) for _ in range(3)]
        try:
            run("learn", path, tmp_path / "more.csv")
        finally:
            done.set()
    learner.process.kill()
    n_taught = sum(teacher.result() for teacher in teachers)
    assert load(path).class_count_.tolist() == [2 + n_taught, 102, 1]


def test_waiting_holds_up_nobody_and_sigterm_finishes_the_work(learner, path):
    with (
        socket.create_connection(("127.0.0.1", learner.port)) as slow,
        contextlib.closing(connect(learner)) as teacher,
    ):
        slow.sendall(b"POST /predict HTTP/1.1\r\nHost: local")
        with contextlib.closing(connect(learner)) as cut:
            cut.request("POST", "/learn", b"{", {**HEADERS, "Content-Length": "9"})
        with locked(path):
            body = json.dumps({"rows": [{**ROW, "label": "ham"}]}).encode()
            teacher.request("POST", "/learn", body, HEADERS)
            # Once this later request is answered, the server has the earlier ones too.
            assert call(learner, "/predict", {"rows": [ROW]})[0] == 200
            assert load(path).class_count_.sum() == 5
            learner.process.terminate()
        assert teacher.getresponse().status == 200
        assert learner.process.wait(60) == 0
    assert load(path).class_count_.sum() == 6
    assert learner.log.count("\n") == 1


def test_the_manual_s_example(tmp_path):
    page = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
    commands, request = re.findall(r"(?ms)^```sh\n(.*?)^```", page)
    shutil.copy(WEATHER, tmp_path)
    run(*commands.splitlines()[0].split()[1:], cwd=tmp_path)
    program("curl")
    with serving("serve", tmp_path / "weather.tally", "--port", 0) as server:
        request = request.replace("127.0.0.1:8000", server.place)
        result = subprocess.run(
            request, shell=True, capture_output=True, env=os.environ | {"no_proxy": "127.0.0.1"}
        )
    shown = json.loads(re.search(r"(?ms)^```json\n(.*?)^```", page)[1])
    assert json.loads(result.stdout, parse_float=lambda x: round(float(x), 2)) == shown
