"""Calls a rollcap server, with a timeout and retries that never charge twice."""

import http.client, json, os, time, urllib.error, urllib.request, uuid

SERVER = os.environ.get("ROLLCAP_URL", "http://127.0.0.1:8470")
HEADERS = {"Content-Type": "application/json"}
if "ROLLCAP_TOKEN" in os.environ:
    HEADERS["Authorization"] = "Bearer " + os.environ["ROLLCAP_TOKEN"]


def call(policy, action, **body):
    """Returns the server's reply, which may be a refusal. Raises if there is none.

    A batch is safe to retry only if you give each of its requests an id."""
    if action in ("allow", "reserve", "charge"):
        body.setdefault("id", str(uuid.uuid4()))  # every attempt sends the same one
    url = f"{SERVER}/v1/policies/{policy}/{action}"
    request = urllib.request.Request(url, json.dumps(body).encode(), HEADERS)
    for pause in (0, 0.1, 0.5):
        time.sleep(pause)
        try:
            with urllib.request.urlopen(request, timeout=2) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code == 429:
                return json.load(error)
            failure = f"{error.code} {error.read().decode()}"
            if error.code < 500:  # the request is wrong, so a retry cannot help
                break
        except (OSError, http.client.HTTPException) as error:
            failure = error
    raise RuntimeError(f"rollcap: {failure}")
