"""Steps that the tests in Chromium share."""


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def show(page, address):
    page.evaluate(
        "hash => new Promise(done => { addEventListener('hashchange', done); location.hash = hash })",
        f"#/{address}",
    )
    page.locator("main:not([aria-busy]) > *").wait_for()
    assert "cannot be shown" not in page.locator("main").inner_text()
