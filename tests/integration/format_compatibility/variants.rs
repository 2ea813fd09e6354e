//! `variants-1.json` has a sample of every variant of every stored enum. Add one for a new variant.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use surety::internals::conversation::Event;
use surety::internals::round::{
    DesignArtifact, EvidenceOutcome, Record, RecordBody, RequirementsArtifact, ValidationArtifact,
    VerificationMethod,
};
use surety::internals::work::WorkStatus;

use super::variant_coverage::VariantCoverage;

fn load_samples(section: &str) -> Vec<Value> {
    let mut golden: Value = serde_json::from_str(include_str!("variants-1.json")).unwrap();
    serde_json::from_value(golden[section].take()).unwrap()
}

/// Asserts that each sample in `section` round-trips through `T`, and adds it to `coverage`.
fn check_section<T: Serialize + DeserializeOwned>(section: &str, coverage: &mut VariantCoverage) {
    for sample in load_samples(section) {
        let value = T::deserialize(&sample).unwrap_or_else(|error| panic!("{sample}: {error}"));
        assert_eq!(serde_json::to_value(value).unwrap(), sample);
        coverage.add_sample::<T>(&sample);
    }
}

#[test]
fn golden_file_round_trips_and_contains_every_variant() {
    let mut coverage = VariantCoverage::default();
    coverage.register_flattened_enum::<EvidenceOutcome>();
    coverage.register_flattened_enum::<RecordBody>();
    coverage.register_flattened_enum::<VerificationMethod>();

    check_section::<Event>("events", &mut coverage);
    check_section::<Record>("records", &mut coverage);
    check_section::<RequirementsArtifact>("requirements", &mut coverage);
    check_section::<DesignArtifact>("designs", &mut coverage);
    check_section::<ValidationArtifact>("validations", &mut coverage);
    check_section::<WorkStatus>("statuses", &mut coverage);

    let missing_variants = coverage.list_missing_variants();
    assert!(missing_variants.is_empty(), "variants-1.json has no sample of {missing_variants:?}");
}
