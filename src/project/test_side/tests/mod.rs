mod discovery;
mod mixed_files;
mod renames;
mod robustness;
mod roles;
mod scope;
mod test_texts;

use super::*;
use crate::project::files::MemoryFiles;

fn parse_path(path: &str) -> RelPath {
    RelPath::new(path).unwrap()
}

fn select_files(paths: &[&str]) -> ExpectationScope {
    ExpectationScope::Files(paths.iter().map(|path| parse_path(path)).collect())
}

/// Returns `text` with `old`, which it must contain, replaced by `new`.
#[track_caller]
fn replace_text(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old:?} is not in {text:?}");
    text.replace(old, new)
}

#[derive(Default)]
struct WorkBuilder {
    files: Vec<ChangedFile>,
    commands: Vec<String>,
    baseline: MemoryFiles,
}

fn start_work() -> WorkBuilder {
    WorkBuilder::default()
}

impl WorkBuilder {
    fn add_change(mut self, paths: [&str; 2], before: Option<&str>, after: Option<&str>) -> Self {
        let [old_path, path] = paths.map(parse_path);
        self.baseline.0.extend(before.map(|text| (old_path.clone(), text.into())));
        let [before, after] = [before, after].map(|text| text.map(Vec::from));
        self.files.push(ChangedFile { path, old_path, before, after });
        self
    }

    fn keep_file(mut self, path: &str, text: &str) -> Self {
        self.baseline.0.insert(parse_path(path), text.into());
        self
    }

    fn create_file(self, path: &str, text: &str) -> Self {
        self.add_change([path, path], None, Some(text))
    }

    fn delete_file(self, path: &str, text: &str) -> Self {
        self.add_change([path, path], Some(text), None)
    }

    fn write_file(self, path: &str, before: &str, after: &str) -> Self {
        self.add_change([path, path], Some(before), Some(after))
    }

    #[track_caller]
    fn edit_file(self, path: &str, before: &str, old: &str, new: &str) -> Self {
        self.write_file(path, before, &replace_text(before, old, new))
    }

    fn move_file(self, old_path: &str, path: &str, text: &str) -> Self {
        self.add_change([old_path, path], Some(text), Some(text))
    }

    fn add_command(mut self, command: &str) -> Self {
        self.commands.push(command.to_owned());
        self
    }

    fn split_sides(self) -> SideSplit {
        SideSplit::new(&self.files, &[], &self.commands, &self.baseline)
    }
}

fn decode_files(files: &[(RelPath, Option<Vec<u8>>)]) -> Vec<(&str, Option<&str>)> {
    let decode = |content| str::from_utf8(content).unwrap();
    files.iter().map(|(path, content)| (path.as_str(), content.as_deref().map(decode))).collect()
}

impl SideSplit {
    fn get_source_tree(&self) -> Vec<(&str, Option<&str>)> {
        decode_files(self.baseline_source_files())
    }

    fn get_test_tree(&self) -> Vec<(&str, Option<&str>)> {
        decode_files(self.baseline_test_files())
    }
}
