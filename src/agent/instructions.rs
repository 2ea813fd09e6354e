//! Loads the instruction files and skills of a workspace.

use std::collections::HashSet;
use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event as MarkdownEvent, Parser, Tag, TagEnd, TextMergeStream};

use crate::config::{
    PromptFile, PromptKind, list_prompt_files, parse_description, split_front_matter,
};
use crate::conversation::user_message::{format_prompt_block, get_typed_text};
use crate::conversation::{Event, NoticeLevel};
use crate::session::{Resources, Session, SessionError};
use crate::text_format::{join_truncated, truncate_line};
use crate::workspace::{RelPath, Secrets, Workspace, text};

/// In order of precedence. Only one of these files per directory is used.
const INSTRUCTION_FILE_NAMES: [&str; 3] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"];
/// Used in addition to [`INSTRUCTION_FILE_NAMES`].
const LOCAL_FILE_NAME: &str = "CLAUDE.local.md";
/// The limit for one load, including imports.
const MAX_INSTRUCTION_FILES: usize = 32;
const INSTRUCTIONS_PREFIX: &str = "\nInstructions from ";

/// Instructions are sent with every request, so longer files are truncated.
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;
const MAX_SKILLS: usize = 100;
const MAX_DESCRIPTION_LENGTH: usize = 1024;

/// Where the target of a path may be. The content is sent without approval, so a project's
/// symlinks and imports must not lead out of the project.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Boundary {
    Project,
    Unrestricted,
}

/// A part of the system prompt or a generated message, with its name in `/context`.
pub(super) struct PromptSection {
    pub label: String,
    pub text: String,
}

/// Returns the label of the instruction file that `text` contains, if it is such a section.
pub(super) fn parse_section_label(text: &str) -> Option<&str> {
    Some(text.strip_prefix(INSTRUCTIONS_PREFIX)?.split_once(":\n")?.0)
}

/// Loads the instructions from the most general to the most specific, and then the skills.
pub(super) async fn load_root_instructions(
    session: &Session,
) -> Result<Vec<PromptSection>, SessionError> {
    let config_directory = session.directories.config.clone();
    // Redacting a file may scan the workspace.
    let load_sections = move |resources: &Resources| {
        let mut loader = InstructionLoader::new(resources);
        loader.load_directory(&config_directory, Boundary::Unrestricted);
        for directory in resources.workspace.list_project_directories().into_iter().rev() {
            loader.load_directory(directory, Boundary::Project);
        }
        loader.load_skill_list();
        let notices = Vec::from_iter(loader.take_notices());
        (loader.sections, notices)
    };
    let (sections, notices) = session.resources.run_blocking(load_sections).await;
    notices.into_iter().try_for_each(|notice| session.recorder.record_event(notice))?;
    Ok(sections)
}

/// Loads the instructions of `directory` and its ancestors that the history does not have yet.
pub(crate) fn load_directory_instructions(session: &Session, directory: &RelPath) -> Vec<Event> {
    let mut loader = InstructionLoader::new(&session.resources);
    let mut events = Vec::new();
    let mut ancestor = RelPath::default();
    for name in directory.components() {
        ancestor = ancestor.join(name).unwrap_or(ancestor);
        if !session.state().context.instruction_directories.contains(&ancestor) {
            let directory = session.resources.workspace.to_absolute(&ancestor);
            loader.load_directory(&directory, Boundary::Project);
            let sections = loader.sections.drain(..);
            events.extend(sections.map(|section| Event::system_message(section.text)));
            events.push(Event::InstructionsLoaded(ancestor.clone()));
        }
    }
    events.extend(loader.take_notices());
    events
}

/// Lists the instruction files in `directory` that the model is sent, without their imports.
pub(crate) fn list_directory_instruction_files(
    workspace: &Workspace,
    directory: &RelPath,
) -> Vec<RelPath> {
    let paths = find_instruction_files(&workspace.to_absolute(directory));
    paths.filter_map(|path| workspace.to_relative(&path.canonicalize().ok()?)).collect()
}

fn find_instruction_files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let find_file = |name: &str| Some(directory.join(name)).filter(|path| path.exists());
    let shared_file = INSTRUCTION_FILE_NAMES.into_iter().find_map(find_file);
    shared_file.into_iter().chain(find_file(LOCAL_FILE_NAME))
}

/// Returns `message` followed by the prompt that its leading `/name` refers to, if any.
pub(super) fn expand_custom_command(session: &Session, message: &str) -> Option<String> {
    let line = get_typed_text(message).strip_prefix('/')?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let files = list_prompt_files(&session.resources.workspace);
    let file = files.iter().find(|file| file.name == name)?;
    let loader = InstructionLoader::new(&session.resources);
    let path = loader.format_path(&file.path);
    let prompt = match loader.read_prompt_file(file) {
        Ok(content) => split_front_matter(&content).1.replace("$ARGUMENTS", arguments.trim()),
        Err(error) => format!("This file is not used: {error}"),
    };
    Some(message.to_owned() + &format_prompt_block(&path, prompt.trim()))
}

struct InstructionLoader<'a> {
    resources: &'a Resources,
    sections: Vec<PromptSection>,
    warnings: Vec<String>,
    /// Canonical paths, so that a cycle of imports ends.
    loaded_paths: HashSet<PathBuf>,
}

impl<'a> InstructionLoader<'a> {
    fn new(resources: &'a Resources) -> Self {
        Self { resources, sections: Vec::new(), warnings: Vec::new(), loaded_paths: HashSet::new() }
    }

    fn take_notices(&mut self) -> impl Iterator<Item = Event> {
        self.warnings.drain(..).map(|warning| Event::notice(NoticeLevel::Warning, warning))
    }

    fn load_directory(&mut self, directory: &Path, boundary: Boundary) {
        for path in find_instruction_files(directory) {
            self.load_file(&path, boundary);
        }
    }

    /// Loads the file at `path`, followed by the files that it imports.
    fn load_file(&mut self, path: &Path, boundary: Boundary) {
        let label = self.format_path(path);
        if !self.loaded_paths.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return;
        }
        let result = if self.loaded_paths.len() > MAX_INSTRUCTION_FILES {
            Err(format!("the limit is {MAX_INSTRUCTION_FILES} instruction files"))
        } else {
            self.read_file(path, boundary)
        };
        let result =
            result.inspect_err(|error| self.warnings.push(format!("{label} is not used: {error}")));
        let Ok(content) = result else { return };
        let length = content.floor_char_boundary(MAX_INSTRUCTION_BYTES);
        if length < content.len() {
            let limit = MAX_INSTRUCTION_BYTES >> 10;
            self.warnings
                .push(format!("Only the first {limit} KiB of {label} are used. Shorten it"));
        }
        let text = format!("{INSTRUCTIONS_PREFIX}{label}:\n{}\n", content[..length].trim());
        self.sections.push(PromptSection { label, text });
        for import in list_imports(&content[..length]) {
            let target = match import.strip_prefix("~/").zip(env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => path.with_file_name(&import),
            };
            if target.is_file() {
                self.load_file(&target, boundary);
            }
        }
    }

    fn load_skill_list(&mut self) {
        let mut skills = list_prompt_files(&self.resources.workspace);
        skills.retain(|file| file.kind == PromptKind::Skill);
        if skills.len() > MAX_SKILLS {
            self.warnings.push(format!("Only the first {MAX_SKILLS} skills are offered"));
        }
        let mut list = String::new();
        let mut names = Vec::new();
        for skill in skills.iter().take(MAX_SKILLS) {
            let path = self.format_path(&skill.path);
            let description = self.read_prompt_file(skill).and_then(|text| {
                let error = "it must start with a `description` between --- lines";
                parse_description(&text).ok_or_else(|| error.to_owned())
            });
            match description {
                Ok(description) => {
                    names.push(&skill.name);
                    let description = truncate_line(&description, MAX_DESCRIPTION_LENGTH);
                    let _ = writeln!(
                        list,
                        "- {} ({path}): {description}",
                        truncate_line(&skill.name, 64)
                    );
                }
                Err(error) => self.warnings.push(format!("{path} is not used: {error}")),
            }
        }
        if !list.is_empty() {
            self.sections.push(PromptSection {
                label: format!("Skills: {}", join_truncated(names, MAX_SKILLS)),
                text: format!("\nSkills. When one fits the request, read its file first:\n{list}"),
            });
        }
    }

    fn format_path(&self, path: &Path) -> String {
        path.strip_prefix(self.resources.workspace.root()).unwrap_or(path).display().to_string()
    }

    fn read_prompt_file(&self, file: &PromptFile) -> Result<String, String> {
        let is_unrestricted = file.is_personal || file.kind == PromptKind::Skill;
        let boundary = if is_unrestricted { Boundary::Unrestricted } else { Boundary::Project };
        self.read_file(&file.path, boundary)
    }

    fn read_file(&self, path: &Path, boundary: Boundary) -> Result<String, String> {
        let Resources { workspace, secrets, .. } = self.resources;
        let target = path.canonicalize().map_err(|error| error.to_string())?;
        let root = match workspace.get_project_root() {
            root if target.starts_with(root) => root,
            _ if boundary == Boundary::Project => {
                return Err("it is outside the project".to_owned());
            }
            root => target.parent().unwrap_or(root),
        };
        let root = Workspace::open(root).map_err(|error| error.to_string())?;
        let relative_path = root.to_relative(&target).unwrap_or_default();
        if workspace.to_relative(&target).is_some_and(|path| secrets.is_secret(&path))
            || Secrets::new(&root).is_secret(&relative_path)
        {
            return Err(format!("{relative_path} may hold secrets"));
        }
        let bytes = root.read_file(&relative_path).map_err(|error| error.to_string())?;
        match bytes.unwrap_or_default() {
            bytes if text::is_binary(&bytes) => Err("it is not text".to_owned()),
            bytes => Ok(secrets.redact(&text::decode(&bytes).text).replace("\r\n", "\n")),
        }
    }
}

/// Lists the paths that `markdown` names as `@path` outside code.
fn list_imports(markdown: &str) -> Vec<String> {
    let mut imports = Vec::new();
    let mut is_in_code_block = false;
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            MarkdownEvent::Start(Tag::CodeBlock(_)) => is_in_code_block = true,
            MarkdownEvent::End(TagEnd::CodeBlock) => is_in_code_block = false,
            MarkdownEvent::Text(text) if !is_in_code_block => {
                let paths = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
                imports.extend(
                    paths.map(|path| path.trim_end_matches([',', '.', ';', ':', ')']).to_owned()),
                );
            }
            _ => {}
        }
    }
    imports
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_exclude_code_and_email_addresses() {
        let markdown = "See @docs/a_b.md, `@span` and me@example.com.\n\n```\n@block\n```\n@~/c.md";
        assert_eq!(list_imports(markdown), ["docs/a_b.md", "~/c.md"]);
    }
}
