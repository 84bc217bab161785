use super::*;

/// One second at the header's rate.
fn data() -> Vec<u8> {
    chunk(b"data", &[1; 50_000])
}

fn guano(fields: &str) -> Vec<u8> {
    chunk(b"guan", format!("GUANO|Version: 1.0\n{fields}").as_bytes())
}

fn wamd(factor: u8) -> Vec<u8> {
    chunk(
        b"wamd",
        &[0, 0, 2, 0, 0, 0, 1, 0, 1, 0, 3, 0, 0, 0, b'S', b'M', b'3', 15, 0, 2, 0, 0, 0, factor, 0],
    )
}

fn rate_of(chunks: &[&[u8]]) -> Result<u32> {
    on_file(&riff(chunks), |path| {
        let (header, audio) = (decode::probe(path)?, decode::read(path, None)?.audio);
        assert_eq!((audio.rate, Some(audio.seconds())), (header.rate, header.seconds()));
        Ok(header.rate)
    })
}

#[test]
fn the_factor_is_found_wherever_its_chunk_lies() {
    let (format, data, odd) = (format(25_000, 1, 2, 16), data(), chunk(b"LIST", b"odd"));
    let unsized_data = [b"data\0\0\0\0", &data[8..]].concat();
    for mark in [guano("TE: 10"), wamd(10)] {
        let layouts: [&[&[u8]]; 5] = [
            &[&mark, &format, &data],
            &[&format, &mark, &data],
            &[&format, &data, &odd, &mark],
            &[&data, &format, &mark],
            &[&format, &unsized_data, &mark],
        ];
        for chunks in layouts {
            assert_eq!(rate_of(chunks).unwrap(), 250_000);
        }
    }
}

#[test]
fn the_fields_of_guano_decide_together() {
    let rate = |stored, fields| rate_of(&[&format(stored, 1, 2, 16), &data(), &guano(fields)]);
    for (stored, fields, real) in [
        (25_000, "TE: 10\nSamplerate: 250000\nLength: 0.1", 250_000),
        (25_000, " TE :10 \r\n\0\0", 250_000),
        (25_000, "TE: 1\nSamplerate: 25000", 25_000),
        (25_000, "Note: TE: 10\nWA|TE: 10", 25_000),
        (31_333, "TE: 12\nSamplerate: 376000", 376_000),
        // Resampled since it was recorded, without and with time expansion.
        (25_000, "Samplerate: 250000\nLength: 1.0", 25_000),
        (25_000, "TE: 10\nSamplerate: 441000\nLength: 0.1", 250_000),
        // Brought back to its real speed.
        (250_000, "TE: 10\nSamplerate: 250000", 250_000),
        (25_000, "Samplerate: 250000\nLength: 0.1", 250_000),
    ] {
        assert_eq!(rate(stored, fields).unwrap(), real, "{fields}");
    }
    for (fields, cause) in [("TE: 10\nSamplerate: 25000", "unclear"), ("TE: ten", "`ten`")] {
        assert!(rate(25_000, fields).unwrap_err().to_string().contains(cause), "{fields}");
    }
    assert!(rate_of(&[&format(25_000, 1, 2, 16), &data(), &guano("TE: 8"), &wamd(10)]).is_err());
}
