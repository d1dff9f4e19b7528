"""Makes the pictures in docs/images from the real demo: `python -m scripts.screenshot`. It needs Chromium."""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.pages.visitors import BrowserUser
from tests.support.chromium import chromium
from tests.support.system import System
from tests.support.waiting import until

IMAGES = Path(__file__).parent.parent / "docs" / "images"
WINDOW = {"viewport": {"width": 1540, "height": 800}, "device_scale_factor": 1.5, "timezone_id": "Europe/Berlin"}
WAITING = 120  # This is well into the demo's outage, and before its rule lets them go on.


def main() -> None:
    program = shutil.which("chromium") or sys.exit("Chromium is not on the PATH.")
    with (
        tempfile.TemporaryDirectory(prefix="") as home,
        System(home, "--demo") as demo,
        chromium(program) as browser,
        BrowserUser(browser, demo, "admin", **WINDOW) as admin,
    ):
        until(lambda: demo.api("/orders/counts")["waiting"] >= WAITING, "the demo's outage", seconds=180, every=0.5)
        admin.open("/").screenshot(path=IMAGES / "monitor.png")
        (order,) = demo.items("/orders?workflow=finance/nightly-close&state=failed")
        page = admin.open(f"/orders/{order['id']}/")
        page.get_by_text("Mail for load").wait_for()
        page.screenshot(path=IMAGES / "order.png")
        until(lambda: demo.items("/orders?workflow=ledger/reorg&state=finished"), "the reorg", seconds=180, every=0.5)
        admin.open("/plan/").screenshot(path=IMAGES / "plan.png", full_page=True)
    print(f"Wrote monitor.png, plan.png and order.png in {IMAGES}")


if __name__ == "__main__":
    main()
