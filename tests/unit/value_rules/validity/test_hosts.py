import pytest

from tests.support.value_rules import find_invalid_values, select_applied

HOSTS = ["gmail.com", "gmx.net", "hotmail.de", "uol.com.br", "posteo.de", "mail1.kevoria.org", "meier-bau.de"]
ADDRESSES = [f"user.{index}@{host}" for index in range(60) for host in HOSTS]


def test_misspelled_hosts_are_corrected_also_where_they_repeat():
    host_by_typo = {"gmail.con": "gmail.com", "gmial.com": "gmail.com", "hotmal.de": "hotmail.de"}
    host_by_typo |= {"gmx,net": "gmx.net", "uol.con.br": "uol.com.br", "posteode": "posteo.de"}
    expected = {
        f"ana{index}@{typo}": f"ana{index}@{host}"
        for typo, host in host_by_typo.items()
        for index in range(6)
    }
    expected |= {"Bo@GMAIL.CMO": "Bo@GMAIL.COM", "bo@@gmx.net": "bo@gmx.net", "bo@gxm.net": "bo@gmx.net"}
    assert find_invalid_values([*ADDRESSES, *expected]) == expected
    assert find_invalid_values([*ADDRESSES, *expected], has_tenants=True) == {}


def test_missing_at_sign_is_restored():
    expected = {"ana.lopez4posteo.de": "ana.lopez4@posteo.de", "ana#gmx.net": "ana@gmx.net"}
    assert find_invalid_values([*ADDRESSES, *expected]) == expected


def test_host_of_a_url_is_corrected_and_its_path_is_kept():
    urls = [f"https://www.kevoria.com/item/{index}?a=b" for index in range(50)]
    expected = {"https://www.kevroia.com:8080/Item/kevroia": "https://www.kevoria.com:8080/Item/kevroia"}
    assert find_invalid_values([*urls, *expected, "https://kevoria.org/"]) == expected


@pytest.mark.parametrize(
    "host",
    [
        *("gmx.de", "hotmail.dk", "hotmail.be", "gmail.co", "mail.com", "email.com", "ymail.com"),
        *("bol.com.br", "uol.com.ar", "mail2.kevoria.org", "meyer-bau.de", "gmc.net"),
    ],
)
def test_real_hosts_are_not_changed(host):
    assert select_applied(find_invalid_values([*ADDRESSES, f"ana@{host}", "shop.posteo.de"])) == {}


def test_host_that_is_close_to_two_others_is_listed():
    addresses = [f"user{index}@{host}" for index in range(30) for host in ("kevoria.com", "kevoria.co")]
    assert find_invalid_values([*addresses, "ana@kevoria.con"]) == {"ana@kevoria.con": None}
