use std::process::ExitCode;

fn main() -> ExitCode {
    surety::main()
}
