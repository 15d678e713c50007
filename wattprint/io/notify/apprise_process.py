"""A short-lived process that gives one message to Apprise.

Apprise takes 25 MB, which an always-on stream need not hold for the sake of a rare alert. Its logs
quote URLs and tokens, and here they go nowhere. And a service that hangs can simply be killed.

Standard input is JSON: the URL, and the arguments of ``Apprise.notify``. With no arguments, the URL
is only checked. The exit status says whether all went well. This file imports nothing of wattprint.
"""

import json
import sys

import apprise


def main() -> bool:
    url, arguments = json.load(sys.stdin)
    asset = apprise.AppriseAsset(app_id="wattprint", app_desc="wattprint", async_mode=False)
    service = apprise.Apprise(asset=asset)
    return service.add([url]) and (not arguments or bool(service.notify(**arguments)))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
