//! The MCP double as a stdio server: `mcp_stdio ADDRESS` joins its stdin and stdout to the double there.

use std::io::{
    Read, Write, {self},
};
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let mut double = TcpStream::connect(std::env::args().nth(1).unwrap_or_default())?;
    double.set_nodelay(true)?;
    let env: Value = std::env::vars().collect();
    let about = json!({"pid": std::process::id(), "cwd": std::env::current_dir()?, "env": env});
    double.write_all(format!("{about}\n").as_bytes())?;

    let requests = double.try_clone()?;
    std::thread::spawn(move || {
        relay(io::stdin(), &requests).and_then(|()| requests.shutdown(Shutdown::Both))
    });
    relay(double, io::stdout())
}

/// Unlike `io::copy`, which splices, this holds no lock on a pipe while it waits.
fn relay(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}
