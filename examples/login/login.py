"""Tries passwords on a login that counts only failures: login.py ACCOUNT IP PASSWORD..."""

import hmac, logging, math, sys

import rollcap


def check_password(account, password):
    """Stands for your own check. The only account is kai."""
    return hmac.compare_digest(password.encode(), b"correct-horse") and account == "kai"


def log_in(account, ip, password):
    attempt = rollcap.call("login", "reserve", fields={"account": account, "ip": ip})
    if not attempt["allowed"]:
        if attempt["retry_after_ms"] is None:
            return "This account is blocked."
        return f"Try again in {math.ceil(attempt['retry_after_ms'] / 60_000)} minutes."
    if not check_password(account, password):
        return "Wrong account or password."
    try:
        rollcap.call("login", "refund", ticket=attempt["ticket"])
    except RuntimeError as error:
        logging.warning(error)  # The attempt stays counted, and the owner still gets in.
    return "Welcome."


if __name__ == "__main__":
    account, ip, *passwords = sys.argv[1:]
    for password in passwords:
        print(log_in(account, ip, password))
