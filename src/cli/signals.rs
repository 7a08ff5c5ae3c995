//! Ending cleanly on a signal.

use crate::TROUBLE;
use crate::console::Trouble;
use rdbforge::Control;
use std::time::Duration;

/// How long a cancelled job has to clean up. Only one that is blocked, as on an idle pipe, needs
/// longer, and the next run removes what it leaves.
const GRACE: Duration = Duration::from_secs(3);

pub fn install(control: &Control) {
    let control = control.clone();
    // This fails only if no thread can be started, which the job is about to report. Ctrl-C, SIGTERM
    // and SIGHUP then keep their default, and the final name is still whole or absent.
    let _ = ctrlc::set_handler(move || {
        control.cancel();
        std::thread::sleep(GRACE);
        Trouble { message: "interrupted before the job was done".into(), hint: None }.print();
        std::process::exit(TROUBLE.into());
    });
    // SAFETY: the handler makes only async-signal-safe calls and does not return. Ignoring SIGXFSZ
    // installs no code; it turns a write past `ulimit -f` into an ordinary error.
    unsafe {
        libc::signal(libc::SIGBUS, input_shrank as *const () as libc::sighandler_t);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Reading a mapped page past the end of its file raises SIGBUS. Only input is mapped from files, and
/// the output is not created until all input has been read.
extern "C" fn input_shrank(_: libc::c_int) {
    const MESSAGE: &str = "error: an input file changed while it was being read: it shrank, or its disk failed\n\
                           hint: run the job again once the file is complete\n";
    // SAFETY: both calls are async-signal-safe, and the pointer and length are those of a static string.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(TROUBLE.into());
    }
}
