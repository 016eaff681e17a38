"""Runs JavaScript in a page of headless Chromium, which can reach no host."""

import json
import os
import subprocess

FLAGS = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]


def evaluate_in(url, expression, profile):
    """The value of `expression` once the page has loaded."""
    # Chromium reads commands from descriptor 3 and answers on 4, each ended by a NUL.
    command = ["timeout", "120", "sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null', "sh", *FLAGS]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **streams) as browser:

        def messages():
            pending = b""
            while more := os.read(browser.stdout.fileno(), 65536):
                *whole, pending = (pending + more).split(b"\0")
                yield from map(json.loads, whole)

        received = messages()

        def send(method, session=None, **params):
            message = {"id": 1, "method": method, "params": params} | ({"sessionId": session} if session else {})
            browser.stdin.write(json.dumps(message).encode() + b"\0")
            browser.stdin.flush()

        def call(*arguments, **params):
            send(*arguments, **params)
            return next(message for message in received if "id" in message)["result"]

        target = call("Target.createTarget", url="about:blank")["targetId"]
        session = call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        call("Page.enable", session)
        call("Page.navigate", session, url=url)
        loaded = "new Promise(go => document.readyState == 'complete' ? go() : addEventListener('load', go))"
        script = f"{loaded}.then(() => {expression})"
        answer = call("Runtime.evaluate", session, expression=script, awaitPromise=True, returnByValue=True)
        send("Browser.close")
    assert "exceptionDetails" not in answer, answer
    return answer["result"]["value"]
