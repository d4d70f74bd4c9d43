fn main() -> std::process::ExitCode {
    crdpack::cli::main()
}
