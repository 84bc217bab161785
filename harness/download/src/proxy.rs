//! Choosing a proxy from the environment. ureq's own choice puts `ALL_PROXY` before `HTTPS_PROXY`,
//! unlike curl and pip, and connects directly if it cannot read the address.

use chorus_core::{Error, Result};
use ureq::Proxy;

/// The proxy for `url`. `variable` gives the value of an environment variable.
pub(crate) fn choose(
    url: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>> {
    let in_either_case = |name: &str| {
        let value = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        value(&name.to_lowercase()).or_else(|| value(name))
    };
    // The other scheme's proxy comes last, as a redirect may change the scheme.
    let mut names = ["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"];
    if url.to_lowercase().starts_with("http:") {
        names.reverse();
    }
    let set = names.into_iter().find_map(|name| Some((name, in_either_case(name)?)));
    let Some((name, address)) = set else { return Ok(None) };
    let exceptions = in_either_case("NO_PROXY").unwrap_or_default();
    // The address may hold a password, so the message leaves it out.
    with_exceptions(address.trim(), &exceptions).map(Some).map_err(|_| {
        Error::input(format!("{name} is not the address of a proxy"))
            .help("write it as http://HOST:PORT or socks5h://HOST:PORT, or unset it")
    })
}

fn with_exceptions(address: &str, hosts: &str) -> std::result::Result<Proxy, ureq::Error> {
    let parsed = Proxy::new(address)?;
    let mut proxy = Proxy::builder(parsed.protocol()).host(parsed.host()).port(parsed.port());
    if let Some(username) = parsed.username() {
        proxy = proxy.username(username);
    }
    if let Some(password) = parsed.password() {
        proxy = proxy.password(password);
    }
    for host in hosts.split(',').map(str::trim).filter(|host| !host.is_empty()) {
        // For curl and pip, a name covers the hosts under it too.
        proxy = proxy.no_proxy(host).no_proxy(&format!(".{host}"));
    }
    proxy.build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<Proxy>> {
        let value = |name: &str| variables.iter().find(|(own, _)| *own == name);
        choose(url, |name| value(name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn the_proxy_of_the_scheme_comes_before_that_for_all() {
        let set =
            [("HTTPS_PROXY", "secure:1"), ("ALL_PROXY", "socks5://all"), ("http_proxy", "plain:2")];
        let host = |url, set| chosen(url, set).unwrap().map(|proxy| proxy.host().to_owned());
        assert_eq!(host("https://example.org", &set).unwrap(), "secure");
        assert_eq!(host("http://example.org", &set).unwrap(), "plain");
        assert_eq!(host("https://example.org", &set[1..]).unwrap(), "all");
        assert_eq!(host("https://example.org", &set[2..]).unwrap(), "plain");
        assert_eq!(host("https://example.org", &[("HTTPS_PROXY", "")]), None);
    }

    #[test]
    fn a_password_and_the_exceptions_are_kept_and_a_bad_address_is_refused() {
        let set = [("HTTPS_PROXY", "http://me:p%40ss@gate:3128/"), ("NO_PROXY", "a.test, .b.test")];
        let proxy = chosen("https://example.org", &set).unwrap().unwrap();
        assert_eq!(
            (proxy.username(), proxy.password(), proxy.port()),
            (Some("me"), Some("p@ss"), 3128)
        );
        let is_direct = |host| proxy.is_no_proxy(&format!("https://{host}/").parse().unwrap());
        assert_eq!(
            ["a.test", "x.a.test", "x.b.test", "xa.test"].map(is_direct),
            [true, true, true, false]
        );
        let error =
            chosen("https://example.org", &[("HTTPS_PROXY", "ftp://me:word@gate")]).unwrap_err();
        assert!(error.message().contains("HTTPS_PROXY") && !error.to_string().contains("word"));
    }
}
