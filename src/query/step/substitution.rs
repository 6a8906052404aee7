//! The step that replaces the matches of a pattern within a field.

use regex_automata::PatternID;
use regex_automata::util::interpolate;

use super::operator::{Downstream, Operator, Step, StepBatch, StepOutput};
use crate::format::{Column, Field, Pattern};
use crate::query::values::ValueSyntax;
use crate::scan::Span;
use crate::{Error, Result};

/// Replaces every match of a pattern in a field. An absent field is treated as empty.
#[derive(Clone, Debug)]
pub struct Substitution {
    field: Field,
    pattern: Pattern,
    replacement: String,
}

impl Substitution {
    /// In `replacement`, `$1` and `${name}` stand for groups, and `$$` for a dollar sign. Fails if it names a group
    /// that `pattern` does not have.
    pub fn new(field: Field, pattern: Pattern, replacement: &str) -> Result<Substitution> {
        if has_backslash_reference(&pattern, replacement) {
            return Err(Error::setting(format_args!(
                "the replacement {replacement:?} has a backslash before a group's number; write $1 for group 1"
            )));
        }
        let groups = pattern.get_group_info();
        let (mut unknown_index, mut unknown_name) = (None, None);
        interpolate::string(
            replacement,
            |index, _| unknown_index = unknown_index.or((index >= groups.all_group_len()).then_some(index)),
            |name| {
                let index = groups.to_index(PatternID::ZERO, name);
                unknown_name = unknown_name.take().or(index.is_none().then(|| name.to_owned()));
                index
            },
            &mut String::new(),
        );
        match unknown_name.or(unknown_index.map(|index| index.to_string())) {
            Some(group) => Err(Error::setting(format_args!(
                "the replacement {replacement:?} refers to group {group:?}, which the pattern does not have; \
                 write ${{1}}x for group 1 followed by x, and $$ for a dollar sign"
            ))),
            None => Ok(Substitution { field, pattern, replacement: replacement.to_owned() }),
        }
    }
}

/// Whether `replacement` refers to a group of `pattern` as sed does, by `\1`.
fn has_backslash_reference(pattern: &Pattern, replacement: &str) -> bool {
    (1..pattern.get_group_info().all_group_len()).any(|index| replacement.contains(&format!("\\{index}")))
}

impl Step for Substitution {
    fn get_field(&self) -> &Field {
        &self.field
    }

    fn describe(&self) -> String {
        format!("sub {} {} {:?}", self.field, self.pattern, self.replacement)
    }

    fn create_operator(&self, field_index: usize, _syntax: &ValueSyntax) -> Result<Box<dyn Operator>> {
        let mut step = self.clone();
        Ok(Box::new(SubstitutionOperator { field_index, matches_empty: step.pattern.is_match(b""), step }))
    }
}

#[derive(Debug)]
struct SubstitutionOperator {
    field_index: usize,
    step: Substitution,
    matches_empty: bool,
}

impl Operator for SubstitutionOperator {
    fn apply(&mut self, rows: &mut StepBatch<'_>, _: &mut Downstream<'_>) -> Result<StepOutput> {
        let Substitution { pattern, replacement, .. } = &mut self.step;
        if self.matches_empty {
            let spans = &mut rows.cells.columns[rows.cells.canonical[self.field_index]].spans;
            spans.iter_mut().for_each(|span: &mut Span| *span = Column::mark_present(*span));
        }
        rows.rewrite(self.field_index, |_, cell, output| {
            let mut copied_len = 0;
            pattern.for_each_match(cell, |captures| {
                let matched = captures.get_match().expect("the captures are of a match");
                output.extend_from_slice(&cell[copied_len..matched.start()]);
                captures.interpolate_bytes_into(cell, replacement.as_bytes(), output);
                copied_len = matched.end();
            });
            output.extend_from_slice(&cell[copied_len..]);
            Ok(())
        });
        Ok(StepOutput::InPlace)
    }
}
