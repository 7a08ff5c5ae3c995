//! `--html`, in a real browser.

mod support;

use std::process::Command;
use support::Workspace;

/// Would change the page's title, load something or end its element, if it were taken for markup.
const HOSTILE: &str = "</code></td><script>document.title=1</script><img/src=x>";

/// What Chromium prints for `page` with `options`.
fn chromium(work: &Workspace, page: &str, options: &[&str]) -> String {
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"])
        .arg(format!("--user-data-dir={}", work.path("profile").display()))
        .args(options)
        .arg(format!("file://{}", work.path(page).display()))
        .current_dir(work.dir())
        .output()
        .expect("chromium is installed: run scripts/system-packages chromium");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_page_has_its_charts_and_shows_keys_as_text_at_any_width() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "5000"]);
    let layout = format!("SADD {HOSTILE}{{1|last:2}} {{1}}");
    let job = ["estimate", "ids.txt", "-l", &layout, "--shards", "3", "--project", "40k", "--budget", "500kb"];
    work.run(&[&job[..], &["--html", "page.html"]].concat()).exits(1, &["over budget"]);
    let page = String::from_utf8(work.read("page.html")).unwrap();
    assert!(!page.contains("href=") && !page.contains("url(") && !page.contains("NaN") && !page.contains("inf%"));

    // Without the page's policy, so that its escaping alone is on trial. Frames can be as narrow as a phone.
    let unguarded: String = page.lines().filter(|line| !line.contains("Content-Security-Policy")).collect();
    let measure = "onload = () => document.body.append(...[...document.querySelectorAll('iframe')].map(frame => {
        const page = frame.contentDocument, root = page.documentElement;
        const drawn = [...page.querySelectorAll('svg[role]')].filter(chart => chart.getBBox().width > 100);
        return [frame.width, page.title, page.querySelectorAll('script, img').length, drawn.length,
            root.scrollWidth <= root.clientWidth, page.body.innerText.split('<script>').length > 6].join();
    }).join(' '))";
    let frame = |width| format!("<iframe width={width} src=unguarded.html></iframe>");
    work.write("unguarded.html", unguarded);
    work.write("frames.html", format!("<script>{measure}</script>{}{}", frame(1280), frame(360)));
    let measured = chromium(&work, "frames.html", &["--dump-dom", "--allow-file-access-from-files"]);
    assert!(measured.contains("1280,Capacity report,0,4,true,true 360,Capacity report,0,4,true,true"), "{measured}");

    let shown = chromium(&work, "page.html", &["--dump-dom"]);
    for text in ["over budget by", "Where the bytes go", "compact up to 128", "Memory against records", "Shard balance"]
    {
        assert!(shown.contains(text), "{text}");
    }
}

#[test]
fn the_page_is_checked_before_any_work_and_replaces_nothing() {
    let work = Workspace::new();
    work.write("ids.txt", "not-hex\n");
    work.write("old.html", "old");
    let job = ["build", "ids.txt", "-l", "SET {1|unhex} 1", "-o", "dump.rdb", "--html"];
    for (page, message) in [
        ("old.html", "already exists"),
        ("no/page.html", "cannot create"),
        ("ids.txt", "would replace"),
        ("./dump.rdb", "dump.rdb"),
    ] {
        work.run(&[&job[..], &[page]].concat()).trouble(&[message]);
    }
    work.run(&[&job[..], &["new.html"]].concat()).trouble(&["not hexadecimal"]);
    assert_eq!((work.names(), work.read("old.html")), (vec!["ids.txt".into(), "old.html".into()], "old".into()));
}
