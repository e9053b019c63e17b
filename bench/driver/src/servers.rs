//! The servers that can be measured, and how each is built or installed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Known {
    Ours,
    Rmcp,
    Flymcprust,
    Canned,
    Typescript,
    Fastmcp,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Held to the targets.
    Ours,
    /// Sets the targets.
    Peer,
    /// Shown, but part of no ratio.
    Context,
}

pub struct Server {
    pub name: String,
    pub role: Role,
    pub has_http: bool,
    program: PathBuf,
    script: Option<PathBuf>,
}

impl Server {
    /// Another build of our server, named after its file.
    pub fn extra(path: &Path) -> Result<Self> {
        let program = path.canonicalize().with_context(|| path.display().to_string())?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::binary(&name, Role::Ours, program))
    }

    /// Builds or installs a server. The Rust ones get their HTTP code only if `http` is set.
    pub fn prepare(known: Known, http: bool) -> Result<Self> {
        let bench = get_bench_directory();
        let features = if http { "http" } else { "" };
        // One package to a command, since Cargo merges the features of those built together.
        let peer = |name: &str| -> Result<Self> {
            let package = format!("bench-{name}");
            let program = build(&bench, &["--locked", "-p", &package, "--features", features])?;
            Ok(Self::binary(name, Role::Peer, program))
        };
        match known {
            Known::Ours => {
                let program =
                    build(&bench.join(".."), &["--example", "bench", "--features", features])?;
                Ok(Self::binary("mcp-fn", Role::Ours, program))
            }
            Known::Rmcp => peer("rmcp"),
            Known::Flymcprust => peer("flymcprust"),
            Known::Canned => {
                let program =
                    build(&bench, &["--locked", "-p", "bench-driver", "--bin", "canned"])?;
                Ok(Self::binary("canned", Role::Context, program))
            }
            Known::Typescript => {
                let folder = bench.join("peers/typescript");
                run(Command::new("npm")
                    .args(["ci", "--no-audit", "--no-fund"])
                    .current_dir(&folder))?;
                Ok(Self::script("TypeScript SDK", "node".into(), folder.join("server.ts")))
            }
            Known::Fastmcp => Ok(Self::script(
                "FastMCP",
                install_fastmcp()?,
                bench.join("peers/fastmcp/server.py"),
            )),
        }
    }

    pub fn binary(name: &str, role: Role, program: PathBuf) -> Self {
        Self { name: name.into(), role, has_http: true, program, script: None }
    }

    fn script(name: &str, interpreter: PathBuf, script: PathBuf) -> Self {
        Self {
            has_http: false,
            script: Some(script),
            ..Self::binary(name, Role::Context, interpreter)
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.script);
        command
    }
}

pub fn get_bench_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Returns the interpreter of a virtual environment that has FastMCP.
pub fn install_fastmcp() -> Result<PathBuf> {
    let directory = get_bench_directory().join("peers/fastmcp");
    let python = directory.join(".venv/bin/python");
    if !python.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(directory.join(".venv")))?;
    }
    let requirements = directory.join("requirements.txt");
    run(Command::new(&python).args(["-m", "pip", "install", "-r"]).arg(requirements))?;
    Ok(python)
}

/// Installs a crate under `bench/target`, and returns its binary of the same name.
pub fn install_crate(name: &str, version: &str) -> Result<PathBuf> {
    let root = get_bench_directory().join("target/peers");
    run(Command::new("cargo")
        .args(["install", "--locked", name, "--version", version, "--root"])
        .arg(&root))?;
    Ok(root.join("bin").join(name))
}

/// Builds the `mcp-fn` binary.
pub fn build_gateway() -> Result<PathBuf> {
    build(&get_bench_directory().join(".."), &["--locked", "-p", "mcp-fn-gateway"])
}

/// Builds one binary. Cargo says where it is, since the target folder can be set in many ways.
fn build(folder: &Path, args: &[&str]) -> Result<PathBuf> {
    let messages = run(Command::new("cargo")
        .args(["build", "--release", "--message-format=json-render-diagnostics"])
        .args(args)
        .current_dir(folder))?;
    let executable = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().rev().find_map(executable).context("Cargo built no binary")
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("starting {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
