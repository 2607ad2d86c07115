import re

from django.db import connection

CHINESE = re.compile(r"[\u4e00-\u9fff]")


def test_every_change_works_in_chinese_and_stores_none(make, calls, faults):
    make.client.defaults |= {"HTTP_ACCEPT_LANGUAGE": "zh-CN", "HTTP_TIDE_LANGUAGE": "zh-CN"}
    written, said = [], []

    def note(execute, sql, parameters, *rest):
        written.append(repr(parameters))
        return execute(sql, parameters, *rest)

    for call in (call for call in calls if call.method != "GET" and call.allowed):
        written.clear()
        with connection.execute_wrapper(note):
            outcome = make(call)
        said.append(outcome.text)
        faults.check(outcome.status < 400 and not outcome.complaint, call, outcome)
        faults.check(not (stored := list(filter(CHINESE.search, written))), call, "stored", stored)
    faults.raise_any()
    assert any(map(CHINESE.search, said))
