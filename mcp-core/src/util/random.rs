//! Random values from the operating system.

/// Bytes from the operating system's secure source.
pub fn generate_random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has no source of randomness");
    bytes
}

/// Generates an unpredictable id: 128 random bits, in hexadecimal.
pub fn generate_random_id() -> String {
    format!("{:032x}", u128::from_le_bytes(generate_random_bytes()))
}
