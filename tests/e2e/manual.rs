//! The manual and the files in `deploy/` say only what the product takes.

use std::fs;
use std::path::{Path, PathBuf};

use onlooker::config::{Config, Needs, file};
use regex::Regex;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().unwrap() == "md")
        .chain([root().join("README.md")]);
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Loads an example as its command would, with each variable that it names set.
fn load(example: &str) -> anyhow::Result<()> {
    let home = tempfile::tempdir()?;
    let names = Regex::new(r"\$\{(\w+)\}")?;
    let variables = names
        .captures_iter(example)
        .map(|name| format!("{}=postgres://localhost/example\n", &name[1]));
    fs::write(home.path().join(".env"), variables.collect::<String>())?;
    let path = home.path().join("example.toml");
    fs::write(&path, example)?;
    if example.contains("[sources.") {
        return file::load::<mcp_server::DataConfig>(&path).map(drop);
    }
    let needs = if example.contains("[servers.") {
        Needs::Everything
    } else {
        Needs::Audit
    };
    Config::load(&path, needs)?.policy().map(drop)
}

#[test]
fn each_example_of_a_configuration_loads() {
    let block = Regex::new(r"(?s)```toml\n(.*?)```").unwrap();
    let mut examples = Vec::new();
    for (path, page) in pages() {
        examples.extend(
            block
                .captures_iter(&page)
                .map(|found| (path.clone(), found[1].to_owned())),
        );
    }
    for path in ["deploy/onlooker.toml", "deploy/kubernetes/onlooker.toml"] {
        examples.push((path.into(), fs::read_to_string(root().join(path)).unwrap()));
    }

    assert!(examples.len() > 8);
    for (path, example) in examples {
        load(&example).unwrap_or_else(|error| panic!("{}: {error:#}\n{example}", path.display()));
    }
}

#[test]
fn each_link_between_pages_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', ',', '.'], "")
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&found[1])
            };
            assert!(target.exists(), "{}: {}", path.display(), &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|heading| anchor(heading) == wanted.as_str()),
                    "{}: {}",
                    path.display(),
                    &found[0]
                );
            }
        }
    }
}
