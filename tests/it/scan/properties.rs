//! Laws of quantities and selectors, on seeded random cases.

use podledger::model::{LabelSelector, Labels, Operator, Quantity, Requirement};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};

/// Each suffix with its size in billionths.
const SUFFIXES: [(&str, i128); 12] = [
    ("n", 1),
    ("u", 1_000),
    ("m", 1_000_000),
    ("", 1_000_000_000),
    ("k", 10i128.pow(12)),
    ("M", 10i128.pow(15)),
    ("G", 10i128.pow(18)),
    ("e2", 10i128.pow(11)),
    ("E-4", 100_000),
    ("Ki", 1_000_000_000 << 10),
    ("Mi", 1_000_000_000 << 20),
    ("Ti", 1_000_000_000 << 40),
];

fn quantity() -> impl Strategy<Value = Quantity> {
    (0..1_000_000u32, select(&SUFFIXES[..]))
        .prop_map(|(number, (suffix, _))| format!("{number}{suffix}").parse().unwrap())
}

fn word() -> impl Strategy<Value = String> {
    select(&["a", "b", "1", "2", "10", ""][..]).prop_map(str::to_owned)
}

fn labels() -> impl Strategy<Value = Labels> {
    btree_map(word(), word(), 0..5).prop_map(Labels::from)
}

fn requirement() -> impl Strategy<Value = Requirement> {
    (word(), select(Operator::KNOWN), vec(word(), 0..3)).prop_map(|(key, operator, values)| Requirement {
        key,
        operator: operator.to_owned().into(),
        values,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::with_cases(512) })]

    #[test]
    fn a_quantity_is_its_exact_value_rounded_up(whole in 0..1_000_000i128, fraction in 0..1_000_000i128, (suffix, nanos) in select(&SUFFIXES[..])) {
        let parsed: Quantity = format!("{whole}.{fraction:06}{suffix}").parse().unwrap();
        prop_assert_eq!(parsed.nanos(), ((whole * 1_000_000 + fraction) * nanos + 999_999) / 1_000_000);
    }

    #[test]
    fn a_printed_quantity_reads_back_the_same(amount in quantity()) {
        prop_assert_eq!(amount.to_string().parse(), Ok(amount));
    }

    #[test]
    fn rounding_never_loses_and_adds_less_than_a_unit(amount in quantity()) {
        let excess = Quantity::from(amount.bytes()).nanos() - amount.nanos();
        prop_assert!((0..1_000_000_000).contains(&excess));
    }

    #[test]
    fn any_text_is_refused_or_read_as_something_printable(text in "[-+0-9.eEinmKMG é]{0,12}|[0-9]{30,60}(Ei|e-40|e40)?") {
        if let Ok(amount) = text.parse::<Quantity>() {
            prop_assert_eq!(amount.to_string().parse(), Ok(amount));
        }
    }

    #[test]
    fn negative_operators_are_the_complement(key in word(), values in vec(word(), 1..3), labels in labels()) {
        let matches = |operator| Requirement { key: key.clone(), operator, values: values.clone() }.matches(&labels);
        prop_assert_ne!(matches(Operator::In), matches(Operator::NotIn));
        prop_assert_ne!(matches(Operator::Exists), matches(Operator::DoesNotExist));
        prop_assert!(!matches(Operator::In) || matches(Operator::Exists));
    }

    #[test]
    fn comparisons_follow_the_integers(label in any::<i64>(), operand in 0..i64::MAX) {
        let accepts = |operator| Requirement::new("k", operator, &[&operand.to_string()]).accepts(Some(&label.to_string()));
        prop_assert_eq!((accepts(Operator::Gt), accepts(Operator::Lt)), (label > operand, label < operand));
    }

    #[test]
    fn match_labels_are_in_with_one_value(pairs in labels(), expressions in vec(requirement(), 0..2), labels in labels()) {
        let as_in = pairs.iter().map(|(key, value)| Requirement::new(key, Operator::In, &[value]));
        let spelt_out = LabelSelector { labels: Labels::default(), expressions: as_in.chain(expressions.clone()).collect() };
        prop_assert_eq!(LabelSelector { labels: pairs, expressions }.matches(&labels), spelt_out.matches(&labels));
    }
}
