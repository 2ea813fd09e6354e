use super::*;

const BOARD: &str = "## Dock (2)\n\n- [ ] Tar hull ^a1\n\t- [x] Buy tar\n\n\t## Notes\n- [/] Mend sail\n\n\
                     ## Sailed ##\n\n**Complete**\n\n***\n\n## Archive\n\n* [X] Row<br>far";

#[test]
fn card_is_matched_by_checkbox_and_whole_title() {
    let board = Board::parse(BOARD);
    assert_eq!(board.check_card("Tar hull", "Dock", false), Ok(()));
    assert_eq!(board.check_card("Row", "Archive", true), Ok(()));
    let get_error = |card, list, done| board.check_card(card, list, done).unwrap_err().to_string();
    assert_eq!(get_error("Mend sail", "Dock", false), "the card's checkbox is [/]");
    assert_eq!(get_error("Row", "Sailed", true), "the card is in Archive");
    assert_eq!(get_error("Buy tar", "Dock", true), "the board has no card \"Buy tar\"");
    assert!(get_error("tar", "Dock", false).ends_with("the closest match is \"Tar hull\""));
    assert!(get_error("Row", "Notes", true).ends_with("Dock, Sailed, Archive"));
}

#[test]
fn blocks_separated_by_a_bare_carriage_return_share_a_line() {
    let error =
        Board::parse("# Dock\r\r# Dock\n# Sea\n").check_card("Oar", "Sky", false).unwrap_err();
    assert!(error.to_string().ends_with("its lists are: Dock, Sea"), "{error}");
}

#[test]
fn a_card_moves_with_its_body_and_nothing_else_changes() {
    let card = "- [ ] Tar hull ^a1\n\t- [x] Buy tar\n\n\t## Notes\n";
    let done = format!("**Complete**\n{}", card.replacen("[ ]", "[x]", 1));
    let expected = BOARD.replace(card, "").replace("**Complete**\n", &done);
    for ending in ["\n", "\r\n"] {
        let output = upsert_card(&BOARD.replace('\n', ending), "Tar hull", "Sailed", true);
        assert_eq!(output.unwrap(), expected.replace('\n', ending));
    }
}

#[test]
fn card_is_inserted_or_checked_in_place() {
    assert_eq!(upsert_card("# A\n\n# B", "Oar", "B", false).unwrap(), "# A\n\n# B\n\n- [ ] Oar");
    assert_eq!(upsert_card(BOARD, "Mend sail", "Dock", true).unwrap(), BOARD.replace("[/]", "[x]"));
    assert_eq!(upsert_card(BOARD, "Two\nlines", "Dock", true), Err(KanbanError::InvalidPlacement));
    let result = upsert_card("# A\n- [ ] x\n# B\n- [ ] x\n# C\n", "x", "C", true);
    assert_eq!(result, Err(KanbanError::Ambiguous("A, B".to_owned())));
}

#[test]
fn card_insertion_that_alters_other_cards_is_rejected() {
    for board in ["# A\nB\n-\n- [ ] Sail\n", "# B\nSoon\n- [ ] Oar\n---\n- [ ] Sail\n# A\n"] {
        assert_eq!(
            upsert_card(board, "Oar", "A", false),
            Err(KanbanError::InvalidPlacement),
            "{board}"
        );
    }
}

#[test]
fn card_is_found_by_its_title_and_keeps_its_metadata() {
    for card in [
        "- [ ] Tar hull #dock @{2031-06-09} @@{10:00}",
        "- [ ] 12. Tar hull 📅 2031-06-09 ⏫",
        "- [ ] **Tar** [[Boat|hull]] [due:: 2031-06-09] @ines",
        "3. [ ] tar hull",
    ] {
        let output =
            upsert_card(&format!("# A\n\n{card}\n\n# B\n"), "Tar hull", "B", false).unwrap();
        assert_eq!(output, format!("# A\n\n\n# B\n\n{card}\n"));
        assert_eq!(Board::parse(&output).check_card("Tar hull", "B", false), Ok(()));
    }
}

#[test]
fn title_of_several_cards_is_rejected() {
    let board = "# A\n- [ ] Row #north\n- [ ] Row #south @{2031-06-09}\n# B\n";
    let error = KanbanError::AmbiguousTitle("\"Row #north\", \"Row #south @{2031-06-09}\"".into());
    assert_eq!(Board::parse(board).check_card("Row", "A", false), Err(error.clone()));
    assert_eq!(upsert_card(board, "Row", "B", false), Err(error));
    assert!(upsert_card(board, "Row #south", "B", false).unwrap().ends_with("09}\n"));
    assert_eq!(
        upsert_card(board, "Row #east", "B", false),
        Err(KanbanError::SimilarCard("Row #north".into()))
    );
}
