"""Files that are made whole before they are sent."""

from playwright.sync_api import expect

from browsing import press, show


def test_a_workbook_is_saved_under_its_name_and_a_wrong_site_is_refused(page):
    show(page, "data")
    page.locator("select[name=table]").select_option("alerts")
    page.locator("select[name=format]").select_option("xlsx")
    with page.expect_download() as saving:
        press(page, "Download")
    assert saving.value.suggested_filename == "airquilt-alerts.xlsx"
    assert saving.value.path().read_bytes().startswith(b"PK")
    page.locator("input[name=site]").fill("nowhere")
    press(page, "Download")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("nowhere")
