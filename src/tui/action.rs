//! The table of actions and their default keys. A [`Keymap`](super::keymap::Keymap) applies the
//! user's config to it, and a test checks `docs/keys.md` against it.

/// The meaning of a key press, a mouse wheel step or a click on a hint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    Back,
    Cancel,
    Quit,
    Suspend,
    Repaint,
    CycleMode,
    Help,
    Send,
    NewLine,
    Complete,
    Mention,
    FocusCards,
    TogglePanel,
    Edit,
    Find,
    RepeatSearch,
    NextMatch,
    PreviousMatch,
    Up,
    Down,
    WheelUp,
    WheelDown,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Next,
    Previous,
    Open,
    Toggle,
    Approve,
    AlwaysAllow,
    Reject,
    Undo,
    Redo,
    MarkUserEdit,
    Copy,
    CopyCode,
    Delete,
    ToggleAllWorkspaces,
    Waive,
    Verify,
}

/// The context in which a key binding applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum KeyScope {
    Global,
    Composer,
    PendingDecision,
    Cards,
    Approval,
    Review,
    Checks,
    Pager,
    Lists,
    Rewind,
}

impl KeyScope {
    /// Returns whether some layer looks a key up in both scopes.
    pub(super) fn overlaps_with(self, other: Self) -> bool {
        let has_priority = |first, second| match second {
            Self::Global => true,
            Self::Pager => first != Self::Composer,
            Self::Composer | Self::Cards => first == Self::PendingDecision,
            Self::Review => first == Self::Approval,
            Self::Lists => first == Self::Rewind,
            _ => false,
        };
        self == other || has_priority(self, other) || has_priority(other, self)
    }

    /// Returns whether the scope applies while a text input has the focus.
    pub(super) fn has_text_input(self) -> bool {
        matches!(
            self,
            Self::Global | Self::Composer | Self::PendingDecision | Self::Lists | Self::Rewind
        )
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Global => "Anywhere",
            Self::Composer => "Composer",
            Self::PendingDecision => "A waiting card",
            Self::Cards => "Cards",
            Self::Approval => "Deciding",
            Self::Review => "Diffs",
            Self::Checks => "Verification",
            Self::Pager => "Reading",
            Self::Lists => "Lists",
            Self::Rewind => "Rewinding",
        }
    }
}

pub(super) struct KeyBinding {
    pub scope: KeyScope,
    /// Canonical key names. The footer shows the first one.
    pub keys: &'static [&'static str],
    pub action: Action,
    /// The short description in the footer.
    label: &'static str,
    pub help: &'static str,
}

impl KeyBinding {
    /// Formats the name under `[keys]` in the config, such as `composer.new_line`.
    pub(super) fn format_config_name(&self) -> String {
        format!("{}.{}", self.scope.as_ref(), self.action.as_ref())
    }
}

macro_rules! bindings {
    ($($scope:ident { $([$($key:literal),+] $action:ident $label:literal $help:literal)+ })+) => {
        &[$($(KeyBinding {
            scope: KeyScope::$scope,
            keys: &[$($key),+],
            action: Action::$action,
            label: $label,
            help: $help,
        },)+)+]
    };
}

pub(super) const BINDINGS: &[KeyBinding] = bindings! {
    Composer {
        ["Enter"] Send "send" "Send, or queue while the agent works. With nothing typed, press the highlighted button"
        ["Shift+Enter", "Alt+Enter", "Ctrl+J"] NewLine "new line" "Start a new line"
        ["/"] Complete "commands" "At the start, complete a command"
        ["@"] Mention "files" "Complete the name of a file to attach"
        ["Tab"] FocusCards "cards" "Accept a completion, else go to the cards"
        ["↑"] Up "history" "On the first line, take back a queued message, else recall an earlier one"
        ["↓"] Down "history" "On the last line, recall a later message"
        ["Ctrl+G"] Edit "editor" "Write the message in $VISUAL or $EDITOR"
        ["Ctrl+_"] Undo "undo" "Undo typing"
        ["Ctrl+R"] Redo "redo" "Redo typing"
        ["Ctrl+F"] Find "find" "With nothing typed, search the conversation"
        ["Ctrl+O"] TogglePanel "plan" "Fold or unfold the panel"
        ["PgUp"] PageUp "scroll" "Scroll up"
        ["PgDn"] PageDown "scroll" "Scroll down"
        ["Ctrl+Home"] Top "start" "Go to the start of the conversation"
        ["Ctrl+End"] Bottom "latest" "Go to the end, and follow it"
        ["Ctrl+D"] Quit "quit" "With nothing typed, quit"
    }
    PendingDecision {
        ["Ctrl+Y"] Approve "approve" "Approve a batch or a command whose card shows all of it, else open it"
        ["Ctrl+N"] Reject "reject" "Reject it without opening it"
    }
    Cards {
        ["↑", "k"] Previous "previous" "Choose the card or reply above"
        ["↓", "j"] Next "next" "Choose the one below"
        ["Enter"] Open "open" "Open it: the diff, the checks, the output or the reasoning"
        ["u"] Undo "undo" "Undo the batch"
        ["r"] Redo "redo" "Redo the batch"
        ["c"] Copy "copy" "Copy its text"
        ["b"] CopyCode "copy code" "Copy a code block of the reply; again for the next one"
        ["Tab"] Back "composer" "Go back to the composer"
    }
    Approval {
        ["y"] Approve "approve" "Apply, run or confirm"
        ["a"] AlwaysAllow "always" "Run the command, and from now on others that start like it"
        ["n"] Reject "reject with feedback" "Reject, and say what you want instead"
        ["e"] Edit "edit" "Edit a round's proposal in $VISUAL or $EDITOR"
    }
    Review {
        ["Space"] Toggle "toggle" "Keep or leave out the chosen file or hunk"
        ["Tab", "→", "]"] Next "next" "Choose the next file or hunk"
        ["←", "["] Previous "previous" "Choose the previous file or hunk"
        ["e"] Edit "edit" "Edit the proposed file in $VISUAL or $EDITOR"
        ["u"] Undo "undo" "Undo an applied batch"
        ["r"] Redo "redo" "Redo an undone batch"
        ["m"] MarkUserEdit "my edit" "Mark a file that changed while a command ran as your own edit"
    }
    Checks {
        ["↑", "k"] Previous "previous" "Choose the row above"
        ["↓", "j"] Next "next" "Choose the row below"
        ["Enter", "e"] Open "open file" "Open the file at the line in $VISUAL or $EDITOR"
        ["v"] Verify "verify again" "Run every check again"
        ["w"] Waive "waive" "Waive the chosen row"
    }
    Pager {
        ["↑", "k"] Up "scroll" "Scroll up a row"
        ["↓", "j"] Down "scroll" "Scroll down a row"
        ["PgUp", "Ctrl+U"] PageUp "page up" "Scroll up a page"
        ["PgDn", "Ctrl+D"] PageDown "page down" "Scroll down a page"
        ["g", "Home"] Top "start" "Go to the start"
        ["G", "End"] Bottom "end" "Go to the end"
        ["Tab", "→"] Next "next section" "Go to the next section"
        ["←"] Previous "previous section" "Go to the previous section"
        ["/", "Ctrl+F"] Find "find" "Search the text"
        ["c"] Copy "copy" "Copy the text"
        ["q"] Back "back" "Close the screen"
    }
    Lists {
        ["↑", "Ctrl+P"] Previous "previous" "Choose the row above. Typing filters the list"
        ["↓", "Ctrl+N"] Next "next" "Choose the row below"
        ["Enter"] Open "open" "Take the chosen row"
        ["Tab"] ToggleAllWorkspaces "all workspaces" "List the conversations of this workspace, or of all"
        ["Ctrl+X"] Delete "delete" "Delete the conversation, after asking"
    }
    Rewind {
        ["Tab"] Toggle "what to restore" "Restore the files and the conversation, or only one of them"
    }
    Global {
        ["Esc"] Back "back" "Close the top screen, else interrupt the agent. Twice, with nothing typed, to rewind"
        ["Shift+Tab"] CycleMode "mode" "Switch between review, auto and read-only"
        ["F1"] Help "help" "Show the keys and commands"
        ["Ctrl+C"] Cancel "quit" "Clear the composer or interrupt; twice to quit"
        ["Ctrl+Z"] Suspend "suspend" "Suspend"
        ["Ctrl+L"] Repaint "redraw" "Draw the screen again"
    }
};

/// An action and its label in the footer, beside its key. Clicking the hint triggers `action`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyHint {
    pub scope: KeyScope,
    pub action: Action,
    pub label: &'static str,
    /// The key to show instead of the action's first key, if it is bound to the action.
    pub preferred_key: Option<&'static str>,
}

impl KeyHint {
    pub(crate) fn new(scope: KeyScope, action: Action) -> Self {
        let binding =
            BINDINGS.iter().find(|binding| binding.scope == scope && binding.action == action);
        debug_assert!(binding.is_some(), "{action:?} has no key in {scope:?}");
        let label = binding.map_or("", |binding| binding.label);
        Self { scope, action, label, preferred_key: None }
    }

    pub(crate) fn back() -> Self {
        Self::new(KeyScope::Global, Action::Back)
    }

    /// Prefers `Ctrl+J`, the only newline key that every terminal supports.
    pub(crate) fn new_line() -> Self {
        Self { preferred_key: Some("Ctrl+J"), ..Self::new(KeyScope::Composer, Action::NewLine) }
    }

    pub(crate) fn with_label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }
}
