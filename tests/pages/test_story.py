from playwright.sync_api import expect


def test_an_operator_finds_the_demos_failure_reads_its_log_resumes_it_and_sees_it_finish(new_system, visit, set_up):
    operator = visit(new_system("--demo", set_up=set_up), "operator")
    page = operator.open("/")
    row = page.locator("tr", has=page.get_by_title("finance/nightly-close", exact=True))
    expect(row).to_contain_text("Exit 3 after 3 runs: unable to extend table LEDGER: tablespace USERS is full")

    row.get_by_role("link").click()
    expect(page.locator("#story")).to_contain_text("load ended with exit 3, and its 2 reruns are used up.")
    page.get_by_role("link", name="Open the log").click()
    expect(page.locator("#log .err")).to_contain_text("tablespace USERS is full")
    page.go_back()

    operator.press("Resume at load…")
    expect(operator.dialog).to_contain_text("goes on from its checkpoint 3")
    operator.dialog.get_by_label("Reason").fill("added a data file")
    operator.press("Resume order")
    expect(page.locator("#story")).to_contain_text("Finished successfully.")
    expect(page.locator("#history")).to_contain_text("operator · Resumed: “added a data file”")
    expect(page.locator("[data-step=archive]")).to_contain_text("SUCC")
