//! Takes the process's standard streams for the protocol. All our `unsafe` is here.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

pub use system::listen_for_signals;
pub(crate) use system::{is_stderr_writable, watch_for_hangup};

/// Set by the first termination signal, so that the second can exit at once.
static HAS_RECEIVED_SIGNAL: AtomicBool = AtomicBool::new(false);

/// Returns private duplicates of stdin and stdout, which children do not inherit. The originals are
/// redirected to an empty input and to stderr.
pub fn take_streams() -> io::Result<(File, File)> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if IS_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(io::Error::other("the standard streams are already serving"));
    }
    let streams = system::take_streams()?;
    // A partial line that `print!` has buffered also goes to stderr, if that is open.
    let _ = io::stdout().flush();
    Ok(streams)
}

/// Runs `callback` when `main` returns, and on Unix also in `process::exit`.
pub(crate) fn run_at_exit(callback: extern "C" fn()) {
    // SAFETY: `callback` is a safe function that is valid for the life of the process.
    unsafe { libc::atexit(callback) };
}

/// Whether `stream` is a pipe with bytes that its reader has not read. Only Linux reports that to
/// the writing end.
#[cfg(target_os = "linux")]
pub(crate) fn has_unread_bytes(stream: &File) -> bool {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileTypeExt;

    let mut byte_count: libc::c_int = 0;
    // SAFETY: the descriptor is open, and `FIONREAD` writes one `c_int`.
    unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &mut byte_count) };
    byte_count > 0 && stream.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_unread_bytes(_: &File) -> bool {
    false
}

/// Makes the C runtime's descriptor `target` a duplicate of `source`.
fn redirect_descriptor(source: libc::c_int, target: libc::c_int) -> io::Result<()> {
    // SAFETY: `target` is a standard stream, which no Rust value owns, and it stays open.
    match unsafe { libc::dup2(source, target) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::net::UnixStream;
    use std::sync::atomic::Ordering;

    use tokio::io::Interest;
    use tokio::sync::oneshot;

    pub(super) fn take_streams() -> io::Result<(File, File)> {
        let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        super::redirect_descriptor(File::open("/dev/null")?.as_raw_fd(), 0)?;
        super::redirect_descriptor(2, 1)?;
        for descriptor in [stdin.as_raw_fd(), stdout.as_raw_fd()] {
            // SAFETY: these calls only change the flags and the buffer of an open descriptor.
            unsafe {
                // A parent may have left its pipe non-blocking, and our threads wait on it.
                let flags = libc::fcntl(descriptor, libc::F_GETFL);
                libc::fcntl(descriptor, libc::F_SETFL, flags & !libc::O_NONBLOCK);
                // A larger pipe buffer needs fewer system calls for a large message. Failure is
                // harmless.
                #[cfg(target_os = "linux")]
                libc::fcntl(descriptor, libc::F_SETPIPE_SZ, 1024 * 1024);
            }
        }
        Ok((stdin, stdout))
    }

    /// Whether a short write to stderr would return without blocking.
    pub(crate) fn is_stderr_writable() -> bool {
        let mut stderr = libc::pollfd { fd: 2, events: libc::POLLOUT, revents: 0 };
        // SAFETY: `stderr` is one valid `pollfd`.
        unsafe { libc::poll(&mut stderr, 1, 0) > 0 }
    }

    /// Resolves on the first SIGTERM or SIGINT from now on. The second exits the process from the
    /// handler, so it needs no free thread. tokio's listener would need its runtime to have started.
    pub fn listen_for_signals() -> io::Result<impl Future<Output = io::Result<()>>> {
        let (signal_receiver, sender) = UnixStream::pair()?;
        signal_receiver.set_nonblocking(true)?;
        sender.set_nonblocking(true)?;
        for signal in [libc::SIGTERM, libc::SIGINT] {
            let sender = sender.try_clone()?;
            let handler = move || {
                if super::HAS_RECEIVED_SIGNAL.swap(true, Ordering::SeqCst) {
                    // SAFETY: `_exit` is async-signal-safe.
                    unsafe { libc::_exit(128 + signal) };
                }
                // This fails if serving has already ended.
                let _ = (&sender).write(b"!");
            };
            // SAFETY: the handler uses one atomic and one system call, which does not block.
            unsafe { signal_hook_registry::register(signal, handler)? };
        }
        Ok(async {
            let signal_receiver = tokio::net::UnixStream::from_std(signal_receiver)?;
            signal_receiver
                .async_io(Interest::READABLE, || signal_receiver.try_read(&mut [0]))
                .await
                .map(drop)
        })
    }

    /// Resolves when the peer closes `stream`, even if nothing is being read or written.
    pub(crate) fn watch_for_hangup(stream: &File) -> io::Result<impl Future<Output = ()> + use<>> {
        let stream = stream.try_clone()?;
        let (sender, receiver) = oneshot::channel();
        let poll_for_hangup = move || {
            let mut poll_entry = libc::pollfd { fd: stream.as_raw_fd(), events: 0, revents: 0 };
            // SAFETY: `poll_entry` is one valid `pollfd`, and `stream` keeps its descriptor open.
            while unsafe { libc::poll(&mut poll_entry, 1, -1) } == -1
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
            if poll_entry.revents & (libc::POLLERR | libc::POLLHUP) != 0 {
                let _ = sender.send(());
            }
        };
        Ok(async {
            // The delay keeps the cost of spawning the thread out of the handshake.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            let poll_thread =
                std::thread::Builder::new().name("mcp-fn-hangup".into()).spawn(poll_for_hangup);
            if poll_thread.is_err() || receiver.await.is_err() {
                std::future::pending().await
            }
        })
    }
}

#[cfg(windows)]
mod system {
    use std::fs::File;
    use std::future::pending;
    use std::io;
    use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};
    use std::sync::atomic::Ordering;

    use tokio::sync::Notify;
    use windows_sys::Win32::System::Console::{
        CTRL_BREAK_EVENT, CTRL_C_EVENT, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetConsoleCtrlHandler,
        SetStdHandle,
    };

    pub(super) fn take_streams() -> io::Result<(File, File)> {
        let stdin = File::from(io::stdin().as_handle().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_handle().try_clone_to_owned()?);
        // C code writes through the C runtime's descriptors; Rust and children use the handles.
        let null_handle = File::open("NUL")?.into_raw_handle();
        // SAFETY: `null_handle` is open and has no other owner; the descriptor is never closed.
        super::redirect_descriptor(
            unsafe { libc::open_osfhandle(null_handle as _, libc::O_RDONLY) },
            0,
        )?;
        super::redirect_descriptor(2, 1)?;
        for (stream, handle) in
            [(STD_INPUT_HANDLE, null_handle), (STD_OUTPUT_HANDLE, io::stderr().as_raw_handle())]
        {
            // SAFETY: both handles stay open for the life of the process.
            if unsafe { SetStdHandle(stream, handle) } == 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok((stdin, stdout))
    }

    /// Windows has no readiness check for an anonymous pipe's writing end.
    pub(crate) fn is_stderr_writable() -> bool {
        true
    }

    /// Resolves on the first Ctrl-C or Ctrl-Break from now on. The second ends the process.
    pub fn listen_for_signals() -> io::Result<impl Future<Output = io::Result<()>>> {
        static SIGNAL_RECEIVED: Notify = Notify::const_new();

        /// Returning 0 passes the event on to the default handler, which ends the process.
        extern "system" fn handle_event(event: u32) -> i32 {
            let is_handled = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT)
                && !super::HAS_RECEIVED_SIGNAL.swap(true, Ordering::SeqCst);
            if is_handled {
                SIGNAL_RECEIVED.notify_one();
            }
            i32::from(is_handled)
        }

        // SAFETY: the handler is valid for the life of the process, and runs on its own thread.
        if unsafe { SetConsoleCtrlHandler(Some(handle_event), 1) } == 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(async {
            SIGNAL_RECEIVED.notified().await;
            Ok(())
        })
    }

    /// Never resolves: the next write detects a closed pipe.
    pub(crate) fn watch_for_hangup(_: &File) -> io::Result<impl Future<Output = ()> + use<>> {
        Ok(pending())
    }
}
