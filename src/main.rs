fn main() -> std::process::ExitCode {
    crdpack::main()
}
