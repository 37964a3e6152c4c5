//! Pipelines, field chains and calls.

use smallvec::SmallVec;

use super::{Activation, Slot, is_true, settle, signature};
use crate::budget::live;
use crate::syntax::tree::{Operand, Pipeline, Term};
use crate::{Args, Error, Function, Param, Result, Value};

/// What a command passes to its first operand.
#[derive(Default)]
struct Arguments<'a> {
    written: &'a [Operand],
    /// The result of the command before the pipe.
    piped: Option<Slot>,
}

impl Arguments<'_> {
    fn len(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }
}

impl Activation<'_> {
    pub(super) fn pipeline(&mut self, pipeline: &Pipeline, dot: &Slot) -> Result<Slot> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Nil) {
                return Err(self.error("nil is not a command", command.head.at));
            }
            piped = Some(settle(self.operand(&command.head, dot, Arguments { written: &command.args, piped })?));
        }
        let value = piped.flatten();
        for &name in &pipeline.variables {
            if pipeline.assigns {
                self.variable(name, pipeline.at)?.clone_from(&value);
            } else {
                self.variables.push((name, value.clone()));
                self.hold_locals(self.variables.len(), pipeline.at)?;
            }
        }
        Ok(value)
    }

    /// Variables and arguments are not counted as live, so a template with thousands may not recurse deeply too.
    fn hold_locals(&self, count: usize, at: u32) -> Result<()> {
        let in_all_callers = count.saturating_mul(size_of::<Slot>()).saturating_mul(self.engine.depth());
        self.engine.budget().reserve(in_all_callers).map_err(|error| self.place(error, at))
    }

    fn operand(&mut self, operand: &Operand, dot: &Slot, args: Arguments<'_>) -> Result<Slot> {
        let at = operand.at;
        self.step(1, at)?;
        if operand.fields.is_empty() {
            return self.term(&operand.term, at, dot, args);
        }
        let mut receiver = self.term(&operand.term, at, dot, Arguments::default())?;
        let mut names = operand.fields.of(self.source).split(|&byte| byte == b'.').skip(1).peekable();
        let mut args = Some(args);
        while let (Some(value), Some(name)) = (&receiver, names.next()) {
            if value.is_nil() {
                return Err(self.missing_parent(operand, name));
            }
            let args = args.take_if(|_| names.peek().is_none()).unwrap_or_default();
            receiver = Some(self.member(value, name, at, dot, args)?);
        }
        Ok(receiver)
    }

    /// Go's words come first, as people search for them. `name` is the part of the operand's fields that has no parent.
    #[cold]
    fn missing_parent(&self, operand: &Operand, name: &[u8]) -> Error {
        let fields = operand.fields.of(self.source);
        let parent = fields.get(..name.as_ptr().addr() - fields.as_ptr().addr() - 1).unwrap_or_default();
        let [name, parent] = [name, parent].map(String::from_utf8_lossy);
        let cause = if parent.is_empty() { String::new() } else { format!(": {parent} is not set") };
        self.error(format!("nil pointer evaluating interface {{}}.{name}{cause}"), operand.at)
    }

    #[inline]
    fn term(&mut self, term: &Term, at: u32, dot: &Slot, args: Arguments<'_>) -> Result<Slot> {
        match term {
            Term::Function(function) => self.call(function, &Value::Nil, at, dot, args).map(Some),
            Term::ShortCircuit(stop_at) => self.short_circuit(*stop_at, at, dot, args),
            _ if args.len() > 0 => Err(self.error("can't give argument to non-function", at)),
            Term::Dot => Ok(dot.clone()),
            Term::Nil => Ok(None),
            Term::Constant(Value::Uint64(_)) => Err(self.error("the number overflows int", at)),
            Term::Constant(value) => Ok(Some(value.clone())),
            Term::Variable(name) => self.variable(*name, at).cloned(),
            Term::Group(pipeline) => self.nested(at, |this| this.pipeline(pipeline, dot)),
        }
    }

    fn member(&mut self, receiver: &Value, name: &[u8], at: u32, dot: &Slot, args: Arguments<'_>) -> Result<Value> {
        self.step(1 + name.len() / 64, at)?;
        let methods = match receiver {
            Value::Map(map) => map.ty().methods,
            Value::List(list) => list.ty().methods,
            Value::Object(object) => object.methods(),
            _ => &[],
        };
        if let Some(method) = methods.iter().find(|method| method.name.as_bytes() == name) {
            return self.call(method, receiver, at, dot, args);
        }
        let text = || String::from_utf8_lossy(name);
        let field = match receiver {
            Value::Map(map) => Some(map.get(name).unwrap_or_else(|| map.ty().zero())),
            Value::Object(object) => object.field(&text()),
            _ => None,
        };
        match field {
            Some(field) if args.len() == 0 => Ok(field),
            Some(_) => Err(self.error(format!("{} is not a method but has arguments", text()), at)),
            None => Err(self.error(format!("can't evaluate field {} in type {}", text(), receiver.type_name()), at)),
        }
    }

    fn short_circuit(&mut self, stop_at: bool, at: u32, dot: &Slot, args: Arguments<'_>) -> Result<Slot> {
        let mut last = None;
        for operand in args.written {
            let value = self.operand(operand, dot, Arguments::default())?;
            if is_true(&value) == stop_at {
                return Ok(value);
            }
            last = Some(value);
        }
        let name = if stop_at { "or" } else { "and" };
        args.piped.or(last).ok_or_else(|| self.error(format!("wrong number of args for {name}: want at least 1"), at))
    }

    fn call(
        &mut self,
        function: &Function,
        receiver: &Value,
        at: u32,
        dot: &Slot,
        args: Arguments<'_>,
    ) -> Result<Value> {
        signature::check_count(function, args.len()).map_err(|error| self.place(error, at))?;
        self.hold_locals(args.len(), at)?;
        let param = |index: usize| function.params.get(index).copied().or(function.rest).unwrap_or(Param::Any);
        let mut values = SmallVec::<[Value; 4]>::with_capacity(args.len());
        for operand in args.written {
            let index = values.len();
            let value = match &operand.term {
                Term::Constant(constant) => signature::convert_literal(constant, param(index)),
                _ => signature::assign(self.operand(operand, dot, Arguments::default())?, param(index)),
            };
            values.push(value.map_err(|found| self.place(found.complain(function, index, param(index)), operand.at))?);
        }
        if let Some(piped) = args.piped {
            let index = values.len();
            let value = signature::assign(piped, param(index));
            values.push(value.map_err(|found| self.place(found.complain(function, index, param(index)), at))?);
        }

        // Every function is charged for reading its string parameters and for the memory that it leaves allocated.
        let read = values.iter().enumerate().filter(|(index, _)| param(*index) == Param::Str);
        let read: usize = read.filter_map(|(_, value)| value.as_str()).map(|text| text.len()).sum();
        let (budget, live_before) = (self.engine.budget(), live::bytes());
        let result = budget.step(values.len()).and_then(|()| {
            let value = (function.call)(self.engine, Args { receiver, values: &values })?;
            budget.scan(read + live::bytes().saturating_sub(live_before))?;
            budget.check_text(value.as_str().map_or(0, |text| text.len()))?;
            budget.reserve(0).map(|()| value)
        });
        result.map_err(|error| self.place(error.in_function(function.name), at))
    }
}
