//! What a process uses, from `/proc`.

use std::fs;

use doubles::Bot;

/// CPU time in all its threads so far, those that have ended included.
pub fn cpu_ms(bot: &Bot) -> f64 {
    let mut clock = 0;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: both calls only write to the locals that they are given.
    let read = unsafe {
        libc::clock_getcpuclockid(bot.pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    assert!(read, "the bot has ended");
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

pub fn memory_mib(bot: &Bot) -> f64 {
    status(bot, "VmRSS:") / 1024.0
}

pub fn peak_memory_mib(bot: &Bot) -> f64 {
    status(bot, "VmHWM:") / 1024.0
}

pub fn threads(bot: &Bot) -> f64 {
    status(bot, "Threads:")
}

pub fn descriptors(bot: &Bot) -> f64 {
    fs::read_dir(format!("/proc/{}/fd", bot.pid()))
        .expect("a running bot")
        .count() as f64
}

fn status(bot: &Bot, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", bot.pid())).expect("a running bot");
    let value = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    value.expect("a field of /proc/PID/status")
}
