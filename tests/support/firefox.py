"""Debian's Firefox, driven through geckodriver. Playwright can drive only a build of its own."""

from pathlib import Path

from selenium import webdriver

from .servers import program
from .waiting import free_port

GECKODRIVER = Path.home() / ".cache/orchmon-tests/geckodriver/bin"  # .ci/run installs it there.


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    # Whatever these switches miss goes to a proxy on a closed local port. Loopback addresses bypass the proxy.
    closed_port = free_port()
    quiet = {
        "app.update.disabledForTesting": True,
        "app.normandy.enabled": False,
        "browser.region.update.enabled": False,
        "datareporting.healthreport.uploadEnabled": False,
        "datareporting.policy.dataSubmissionEnabled": False,
        "extensions.update.enabled": False,
        "media.gmp-manager.updateEnabled": False,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
        "toolkit.telemetry.enabled": False,
        "network.proxy.type": 1,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": closed_port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": closed_port,
    }
    for name, value in quiet.items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium neither downloads anything nor reports its use.
    driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver", GECKODRIVER)))
    driver.set_window_size(1440, 900)
    return driver
