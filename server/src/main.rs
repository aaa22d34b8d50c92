use mimalloc::MiMalloc;
use veer_expr::heap::Counted;

#[global_allocator]
static ALLOCATOR: Counted<MiMalloc> = Counted(MiMalloc);

fn main() -> std::process::ExitCode {
    veerdb::run()
}
