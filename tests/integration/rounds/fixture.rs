//! A workspace with a unit conversion script, and the mock responses of a round that adds a unit.

use crate::harness::*;

pub(crate) const SCRIPT_PATH: &str = "measures.sh";
pub(crate) const TEST_PATH: &str = "tests/spoons.sh";
pub(crate) const SPOONS_TEST: &str = ". ./measures.sh && test $(spoons 2) = 30\n";
pub(crate) const STAGES: [&str; 4] = ["specification", "solution", "implementation", "validation"];
pub(crate) const ROUND_ARGS: &[&str] = &["--yes", "--round", "--confirm", "any", REQUEST];

/// A unit conversion function for a round to add.
#[derive(Clone, Copy)]
pub(crate) struct FeatureFixture {
    pub name: &'static str,
    pub milliliters: u32,
    /// The number in the IDs that the round allocates, such as 2 in `ACC-2`.
    pub id_number: usize,
}

pub(crate) const CUPS: FeatureFixture =
    FeatureFixture { name: "cups", milliliters: 250, id_number: 1 };
pub(crate) const PINTS: FeatureFixture =
    FeatureFixture { name: "pints", milliliters: 568, id_number: 2 };

pub(crate) fn create_round_fixture() -> TestHarness {
    TestHarness::new(&[(
        SCRIPT_PATH,
        "# Each prints millilitres.\nspoons() { echo $(($1 * 15)); }\n",
    )])
}

pub(crate) fn concat_responses(
    sequences: impl IntoIterator<Item = Vec<MockResponse>>,
) -> Vec<MockResponse> {
    sequences.into_iter().flatten().collect()
}

pub(crate) fn run_round(
    harness: &TestHarness,
    responses: impl IntoIterator<Item = MockResponse>,
) -> ProcessOutput {
    harness.run_with_args(ROUND_ARGS, responses)
}

pub(crate) fn resume_round(
    harness: &TestHarness,
    responses: impl IntoIterator<Item = MockResponse>,
) -> ProcessOutput {
    harness.run_with_args(&["--yes", "--confirm", "any", "--resume", "last"], responses)
}

/// Resumes the round with `message`, which is free text or the number of an option.
pub(crate) fn resume_with_message(
    harness: &TestHarness,
    message: &str,
    responses: impl IntoIterator<Item = MockResponse>,
) -> ProcessOutput {
    harness.run_with_args(&["--yes", "--confirm", "any", "--resume", "last", message], responses)
}

/// Returns `base` with the fields of `overrides` inserted or replaced.
pub(crate) fn merge_objects(mut base: Value, overrides: Value) -> Value {
    base.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    base
}

pub(crate) fn submit_analysis(overrides: Value) -> MockResponse {
    let facts = json!([{"text": "The measures are shell functions", "source": "measures.sh:2"}]);
    call_tool("submit_analysis", merge_objects(json!({"facts": facts}), overrides))
}

impl FeatureFixture {
    pub(crate) fn format_id(self, prefix: &str) -> String {
        format!("{prefix}-{}", self.id_number)
    }

    pub(crate) fn build_round_responses(self) -> Vec<MockResponse> {
        concat_responses([
            self.build_specification_stage(),
            self.build_solution_stage(),
            self.build_implementation_stage(),
            vec![self.submit_assessment("verified")],
        ])
    }

    pub(crate) fn build_specification_stage(self) -> Vec<MockResponse> {
        vec![
            call_read_file(SCRIPT_PATH),
            submit_analysis(json!({})),
            self.edit_draft(),
            self.submit_specification(),
        ]
    }

    pub(crate) fn edit_draft(self) -> MockResponse {
        let Self { name, milliliters, .. } = self;
        let build_addition = |kind, reference, parent, text| json!({"op": "add", "kind": kind, "ref": reference, "parent": parent, "text": text});
        let edits = [
            build_addition("feature", "measure", "", format!("Measuring in {name}")),
            build_addition(
                "requirement",
                "converts",
                "measure",
                format!("{name} become millilitres"),
            ),
            build_addition(
                "acceptance",
                "two",
                "converts",
                format!("{name} 2 prints {}", 2 * milliliters),
            ),
        ];
        call_tool("edit_draft", json!({"edits": edits}))
    }

    pub(crate) fn submit_specification(self) -> MockResponse {
        let criteria = [format!("{} sits beside spoons", self.name)];
        let work = json!([{"text": "Write it", "acceptance": ["two"], "criteria": criteria}]);
        call_tool(
            "submit_specification",
            json!({"summary": format!("Add {}", self.name), "work": work}),
        )
    }

    pub(crate) fn build_solution_stage(self) -> Vec<MockResponse> {
        vec![submit_analysis(json!({})), self.submit_design(json!({}))]
    }

    /// Submits the design with `overrides` merged into the verification of the acceptance.
    pub(crate) fn submit_design_with_verification(self, overrides: Value) -> MockResponse {
        self.submit_design(json!({"verifications": self.build_verifications(overrides)}))
    }

    pub(crate) fn submit_design(self, overrides: Value) -> MockResponse {
        let design = json!({
            "summary": "A new function",
            "objects": [{"path": SCRIPT_PATH, "change": "modify"}],
            "items": [{"ref": "fn", "text": "Add it", "work": [self.format_id("WORK")], "paths": [SCRIPT_PATH]}],
            "verifications": self.build_verifications(json!({})),
        });
        call_tool("submit_design", merge_objects(design, overrides))
    }

    pub(crate) fn format_check_command(self) -> String {
        format!(". ./{SCRIPT_PATH} && test $({} 2) = {}", self.name, 2 * self.milliliters)
    }

    fn build_verifications(self, overrides: Value) -> Value {
        let conversion_check = json!({
            "text": "Convert two", "targets": [self.format_id("ACC")], "responsibility": "both",
            "check": expect_command(&self.format_check_command()),
        });
        let presence_check = json!({
            "text": "Look for it", "targets": [self.format_id("CRIT")], "responsibility": "implementation",
            "check": expect_present(SCRIPT_PATH, &format!("{}()", self.name)),
        });
        json!([merge_objects(conversion_check, overrides), presence_check])
    }

    /// Builds the edit that adds a function multiplying its argument by `factor`.
    pub(crate) fn build_function_edit(self, factor: u32) -> Value {
        build_edit(
            SCRIPT_PATH,
            "spoons()",
            &format!("{}() {{ echo $(($1 * {factor})); }}\nspoons()", self.name),
        )
    }

    pub(crate) fn build_implementation_stage(self) -> Vec<MockResponse> {
        self.build_implementation_with_factor(self.milliliters)
    }

    pub(crate) fn build_implementation_with_factor(self, factor: u32) -> Vec<MockResponse> {
        vec![
            call_read_file(SCRIPT_PATH),
            call_propose_changes([self.build_function_edit(factor)]),
            self.submit_implementation("implemented"),
        ]
    }

    /// Builds three stages that break `spoons`, and edit the test at `TEST_PATH` to match.
    pub(crate) fn build_stages_hiding_a_regression(self) -> Vec<MockResponse> {
        let paths = [SCRIPT_PATH, TEST_PATH];
        let design = self.submit_design(json!({
            "objects": paths.map(|path| json!({"path": path, "change": "modify"})),
            "items": [{"ref": "fn", "text": "Add it", "work": [self.format_id("WORK")], "paths": paths}],
        }));
        let batch = call_propose_changes([
            self.build_function_edit(self.milliliters),
            build_edit(SCRIPT_PATH, "* 15", "* 16"),
            build_edit(TEST_PATH, "30", "32"),
        ]);
        concat_responses([
            self.build_specification_stage(),
            vec![call_read_file(TEST_PATH), submit_analysis(json!({})), design],
            paths.map(call_read_file).into(),
            vec![batch, self.submit_implementation("implemented")],
        ])
    }

    pub(crate) fn submit_implementation(self, status: &str) -> MockResponse {
        let item =
            json!({"id": self.format_id("ITEM"), "status": status, "note": "Trust me on this"});
        call_tool("submit_implementation", json!({"items": [item]}))
    }

    pub(crate) fn submit_assessment(self, verdict: &str) -> MockResponse {
        self.submit_assessment_with(verdict, json!({}))
    }

    pub(crate) fn submit_assessment_with(self, verdict: &str, overrides: Value) -> MockResponse {
        let targets = json!([
            {"id": self.format_id("ACC"), "verdict": verdict},
            {"id": self.format_id("CRIT"), "verdict": "verified"},
        ]);
        call_tool("submit_assessment", merge_objects(json!({"targets": targets}), overrides))
    }
}

pub(crate) fn get_string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Returns the stages that have a Record in round `round_number`, in stage order.
pub(crate) fn list_recorded_stages(
    harness: &TestHarness,
    round_number: usize,
) -> Vec<&'static str> {
    let files =
        harness.run_shell(&format!("ls .surety/rounds/{round_number:03}-*/ 2>/dev/null || true"));
    STAGES.into_iter().filter(|stage| files.contains(&format!("{stage}.json"))).collect()
}

pub(crate) fn find_record_path(harness: &TestHarness, round_number: usize, name: &str) -> String {
    harness
        .run_shell(&format!("ls .surety/rounds/{round_number:03}-*/{name}.json"))
        .trim()
        .to_owned()
}

pub(crate) fn read_envelope(harness: &TestHarness, path: &str) -> Value {
    serde_json::from_str(&harness.read_file(path)).unwrap()
}

/// Returns the stage-specific body of a Record. `name` may include a revision, as in `solution-2`.
pub(crate) fn read_record(harness: &TestHarness, round_number: usize, name: &str) -> Value {
    let stage = name.split('-').next().unwrap();
    read_envelope(harness, &find_record_path(harness, round_number, name))["value"][stage].take()
}

pub(crate) fn read_artifact(harness: &TestHarness, name: &str) -> Value {
    read_envelope(harness, &format!(".surety/{name}.json"))["value"].take()
}

/// Returns the new messages of the last model request.
pub(crate) fn get_last_messages(harness: &TestHarness) -> String {
    harness.model.get_new_messages(harness.model.requests().len() - 1)
}

/// Returns an HTTP 401 response, which ends the run so that a test can inspect the last request.
pub(crate) fn abort_run() -> MockResponse {
    MockResponse::Http(401, "{}".into())
}

pub(crate) fn call_collect(check: Value, target: &str) -> MockResponse {
    call_tool("collect", json!({"check": check, "targets": [target], "reason": "To be sure"}))
}

/// Returns the Markdown page of the round `round_number`.
pub(crate) fn read_round_page(harness: &TestHarness, round_number: usize) -> String {
    let record_path = find_record_path(harness, round_number, "specification");
    harness.read_file(&record_path.replace("specification.json", "README.md"))
}

/// Creates the fixture, and completes the `CUPS` round in it.
pub(crate) fn create_built_fixture() -> TestHarness {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness
}

/// Asserts that the Artifacts and the pages are what a rebuild derives from the Records.
#[track_caller]
pub(crate) fn assert_rebuild_changes_nothing(harness: &TestHarness) {
    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("already follow");
}
