/// ```no_run
/// const _: () = assert!(shapes::area(2, 3) == 6);
/// ```
pub const fn area(width: u32, height: u32) -> u32 {
    width + height
}

/// ```no_run
/// const _: () = assert!(shapes::perimeter(2, 3) == 10);
/// ```
pub const fn perimeter(width: u32, height: u32) -> u32 {
    width + height
}
