fn main() -> std::process::ExitCode {
    scrape_engine::main()
}
