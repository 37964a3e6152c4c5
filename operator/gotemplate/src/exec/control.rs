//! Text, printing and control flow.

use std::cell::RefCell;

use smallvec::smallvec;

use super::{Activation, Slot, is_true};
use crate::syntax::tree::{Choice, Invocation, Node, ROOT, Range};
use crate::templates::{Template, Templates};
use crate::trace::Piece;
use crate::{Buffer, Engine, List, Result, Value, format};

/// How a block ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Done,
    Break,
    Continue,
}

pub(crate) fn run(
    engine: &Engine,
    templates: &RefCell<Templates>,
    template: &Template,
    dot: Slot,
    out: &mut Buffer<'_>,
) -> Result<()> {
    let (source, variables) = (template.source(), smallvec![(ROOT, dot.clone())]);
    let mut activation = Activation { engine, templates, template, source, variables };
    activation.nested(0, |activation| activation.block(template.body(), &dot, out)).map(drop)
}

impl Activation<'_> {
    fn block(&mut self, nodes: &[Node], dot: &Slot, out: &mut Buffer<'_>) -> Result<Flow> {
        for node in nodes {
            let mark = self.variables.len();
            let flow = match node {
                Node::Text(span) => {
                    self.trace(out, span.start, None)?;
                    out.push(span.of(self.source)).map_err(|error| self.place(error, span.start))?;
                    continue;
                }
                Node::Action(pipeline) => {
                    let first_call = self.engine.trace.as_ref().map(|trace| trace.borrow().outputs());
                    let value = self.pipeline(pipeline, dot)?;
                    if pipeline.variables.is_empty() {
                        self.trace(out, pipeline.at, first_call)?;
                        format::print_result(out, value.as_ref()).map_err(|error| self.place(error, pipeline.at))?;
                    }
                    continue;
                }
                Node::Template(invocation) => {
                    self.invoke(invocation, dot, out)?;
                    continue;
                }
                Node::Choice(choice) => self.choice(choice, dot, out)?,
                Node::Range(range) => self.nested(range.over.at, |this| this.range(range, dot, out))?,
                Node::Break => Flow::Break,
                Node::Continue => Flow::Continue,
            };
            self.variables.truncate(mark);
            if flow != Flow::Done {
                return Ok(flow);
            }
        }
        Ok(Flow::Done)
    }

    /// Notes that what follows in the output comes from this place. `first_call` is set for an action.
    #[inline]
    fn trace(&self, out: &Buffer<'_>, at: u32, first_call: Option<usize>) -> Result<()> {
        let Some(mut trace) = self.engine.trace.as_ref().map(RefCell::borrow_mut) else { return Ok(()) };
        let calls = first_call.map(|first| first..trace.outputs());
        trace.add(Piece { start: out.len(), file: self.template.file(), at: at as usize, calls });
        self.engine.budget().reserve(trace.bytes())
    }

    fn invoke(&mut self, Invocation { at, name, data }: &Invocation, dot: &Slot, out: &mut Buffer<'_>) -> Result<()> {
        let data = data.as_ref().map_or(Ok(None), |pipeline| self.pipeline(pipeline, dot))?;
        let template = self.templates.borrow().get(name, self.engine.budget());
        template
            .and_then(|template| run(self.engine, self.templates, &template, data, out))
            .map_err(|error| self.place(error, *at))
    }

    fn choice(&mut self, choice: &Choice, dot: &Slot, out: &mut Buffer<'_>) -> Result<Flow> {
        let mut at = 0;
        for (condition, body) in &choice.branches {
            at = condition.at;
            let value = self.pipeline(condition, dot)?;
            if is_true(&value) {
                return self.nested(at, |this| this.block(body, if choice.sets_dot { &value } else { dot }, out));
            }
        }
        if choice.otherwise.is_empty() {
            return Ok(Flow::Done);
        }
        self.nested(at, |this| this.block(&choice.otherwise, dot, out))
    }

    fn range(&mut self, range: &Range, dot: &Slot, out: &mut Buffer<'_>) -> Result<Flow> {
        let at = range.over.at;
        let numbered = |(index, item): (usize, Value)| (Value::Int(index as i64), item);
        let any = match self.pipeline(&range.over, dot)? {
            None => false,
            Some(Value::List(list)) => self.repeat(range, list.iter().cloned().enumerate().map(numbered), out)?,
            Some(Value::Bytes(bytes)) => {
                self.repeat(range, bytes.iter().copied().map(Value::Uint8).enumerate().map(numbered), out)?
            }
            Some(Value::Map(map)) => {
                // The body may change the map. The snapshot is a list so that its memory counts.
                self.engine.budget().reserve_items(map.len() * 2).map_err(|error| self.place(error, at))?;
                let mut snapshot = Vec::with_capacity(map.len() * 2);
                snapshot.extend(map.borrow().iter().flat_map(|(key, value)| [key.into(), value.clone()]));
                let snapshot = List::new(snapshot);
                self.repeat(range, snapshot.as_chunks().0.iter().cloned().map(|[key, value]| (key, value)), out)?
            }
            Some(other) => {
                let Some(count) = other.as_integer() else {
                    return Err(self.error(format!("range can't iterate over a {}", other.type_name()), at));
                };
                if range.over.variables.len() > 1 {
                    return Err(self.error("can't use an integer to iterate over more than one variable", at));
                }
                let of_same_type = |n: i128| match other {
                    Value::Int(_) => Value::Int(n as i64),
                    Value::Uint8(_) => Value::Uint8(n as u8),
                    Value::Uint64(_) => Value::Uint64(n as u64),
                    _ => Value::Int64(n as i64),
                };
                self.repeat(range, (0..count).map(|n| (Value::Nil, of_same_type(n))), out)?
            }
        };
        // In Go a `break` in the `else` ends this range, while a `continue` there reaches the enclosing one.
        let continues = !any && self.block(&range.otherwise, dot, out)? == Flow::Continue;
        Ok(if continues { Flow::Continue } else { Flow::Done })
    }

    /// Runs the body for each key and item, and says whether there were any.
    fn repeat(
        &mut self,
        Range { over, body, .. }: &Range,
        items: impl Iterator<Item = (Value, Value)>,
        out: &mut Buffer<'_>,
    ) -> Result<bool> {
        let mark = self.variables.len();
        let mut any = false;
        for (key, item) in items {
            any = true;
            self.step(1, over.at)?;
            let item = Some(item);
            if let [first, _] = *over.variables {
                *self.variable(first, over.at)? = Some(key);
            }
            if let Some(&last) = over.variables.last() {
                self.variable(last, over.at)?.clone_from(&item);
            }
            let flow = self.block(body, &item, out)?;
            self.variables.truncate(mark);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(any)
    }
}
