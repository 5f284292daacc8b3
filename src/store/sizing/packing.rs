//! The stored form of a day's hours. Each takes the same room whatever it holds.
//!
//! | Bytes | Little-endian |
//! |---|---|
//! | 1 | hour of the day; the top bit is `continuous` |
//! | 1 | throttled percent; 255 for unknown |
//! | 8 | memory peak; -1 for unknown |
//! | 24 | CPU slots |

use crate::model::{
    Bytes,
    history::{CpuSlots, HOURS_PER_DAY, HourUsage, SLOTS_PER_HOUR},
};

const HEAD: usize = 10;
const SIZE: usize = HEAD + 2 * SLOTS_PER_HOUR;
const CONTINUOUS: u8 = 0x80;

/// The hours must be of one day.
pub fn pack(hours: &[HourUsage]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(hours.len() * SIZE);
    for hour in hours {
        bytes.push(hour.hour.rem_euclid(HOURS_PER_DAY) as u8 | if hour.continuous { CONTINUOUS } else { 0 });
        bytes.push(hour.throttled_percent.unwrap_or(u8::MAX));
        bytes.extend(hour.memory_peak.map_or(-1, |peak| peak.0).to_le_bytes());
        bytes.extend(hour.cpu.0.iter().flat_map(|slot| slot.to_le_bytes()));
    }
    bytes
}

pub fn unpack(day: i64, bytes: &[u8]) -> Vec<HourUsage> {
    let hour = |record: &[u8; SIZE]| {
        let memory = i64::from_le_bytes(std::array::from_fn(|at| record[2 + at]));
        HourUsage {
            hour: day * HOURS_PER_DAY + i64::from(record[0] & !CONTINUOUS),
            continuous: record[0] & CONTINUOUS != 0,
            throttled_percent: Some(record[1]).filter(|percent| *percent != u8::MAX),
            memory_peak: (memory >= 0).then_some(Bytes(memory)),
            cpu: CpuSlots(std::array::from_fn(|at| {
                u16::from_le_bytes([record[HEAD + 2 * at], record[HEAD + 2 * at + 1]])
            })),
        }
    };
    bytes.as_chunks().0.iter().map(hour).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_and_unknown_survive_apart_in_the_same_room() {
        let unknown = HourUsage { hour: 48, ..HourUsage::default() };
        let zero = HourUsage { hour: 49, memory_peak: Some(Bytes(0)), throttled_percent: Some(0), ..unknown };
        let full = HourUsage {
            hour: 71,
            cpu: CpuSlots([60_000; 12]),
            memory_peak: Some(Bytes(i64::MAX)),
            continuous: true,
            ..zero
        };
        assert_eq!(unpack(2, &pack(&[unknown, zero, full])), [unknown, zero, full]);
        assert_eq!(pack(&[unknown]).len(), pack(&[full]).len());
    }
}
