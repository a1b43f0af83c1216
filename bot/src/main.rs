fn main() -> std::process::ExitCode {
    onlooker::cli::main()
}
