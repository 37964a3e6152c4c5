//! What a running template computes with, keeping the distinctions that Go's types make.
//!
//! These types share a module because they are defined in terms of each other. A [`Value`] may be a [`List`], a [`Map`]
//! or an [`Object`]. Those hold values, and have methods. A method is a [`Function`], which is called with the
//! [`Engine`] and returns a value.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::{Rc, Weak};

use crate::budget::{VALUE_BYTES, live};
use crate::level::Level;
use crate::{Budget, Error, Limits, Param, Result, Str, Trace};

/// A Go value. Cloning never copies a string's, list's or map's contents.
#[derive(Clone, Default)]
pub enum Value {
    /// A nil `interface {}`.
    #[default]
    Nil,
    /// `bool`
    Bool(bool),
    /// `int`: literals, lengths and indexes.
    Int(i64),
    /// `int64`: the results of arithmetic.
    Int64(i64),
    /// `uint8`: one byte of a string.
    Uint8(u8),
    /// `uint64`
    Uint64(u64),
    /// `float64`: every number read from YAML or JSON.
    Float(f64),
    /// `complex128`
    Complex(f64, f64),
    /// `string`
    Str(Str),
    /// `[]uint8`
    Bytes(Str),
    /// Any other slice.
    List(List),
    /// A map with string keys.
    Map(Map),
    /// A value that the host defines.
    Object(Handle),
}

const _: () = assert!(size_of::<Value>() <= VALUE_BYTES, "the budget would undercount lists");

impl Value {
    /// Wraps a host's value.
    pub fn object(object: impl Object) -> Value {
        Value::Object(Handle::new(object))
    }

    /// Whether this is nil itself, rather than a nil map or slice.
    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Nil)
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&Str> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    /// The list, if this is one.
    pub fn as_list(&self) -> Option<&List> {
        if let Value::List(list) = self { Some(list) } else { None }
    }

    /// The host's value, if this is one of type `T`.
    pub fn as_object<T: Object>(&self) -> Option<&T> {
        if let Value::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// The number, if this is an integer of any Go type.
    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Value::Int(n) | Value::Int64(n) => Some((*n).into()),
            Value::Uint8(n) => Some((*n).into()),
            Value::Uint64(n) => Some((*n).into()),
            Value::Object(object) => object.underlying()?.as_integer(),
            _ => None,
        }
    }

    /// The Go type, as `%T` prints it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Nil => "<nil>",
            Value::Bytes(_) => "[]uint8",
            Value::List(list) => list.ty().name,
            Value::Map(map) => map.ty().name,
            Value::Object(object) => object.type_name(),
            scalar => scalar.kind_name(),
        }
    }

    /// The name of the value's `reflect.Kind`.
    pub fn kind_name(&self) -> &'static str {
        match self {
            Value::Nil => "invalid",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Int64(_) => "int64",
            Value::Uint8(_) => "uint8",
            Value::Uint64(_) => "uint64",
            Value::Float(_) => "float64",
            Value::Complex(..) => "complex128",
            Value::Str(_) => "string",
            Value::Bytes(_) | Value::List(_) => "slice",
            Value::Map(_) => "map",
            Value::Object(object) if object.type_name().starts_with('*') => "ptr",
            Value::Object(object) => object.underlying().map_or("struct", |number| number.kind_name()),
        }
    }

    /// What `if` makes of the value.
    pub fn is_true(&self) -> bool {
        match self {
            Value::Nil => false,
            Value::Bool(truth) => *truth,
            Value::Int(n) | Value::Int64(n) => *n != 0,
            Value::Uint8(n) => *n != 0,
            Value::Uint64(n) => *n != 0,
            Value::Float(n) => *n != 0.0,
            Value::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Value::Str(text) | Value::Bytes(text) => !text.is_empty(),
            Value::List(list) => !list.is_empty(),
            Value::Map(map) => !map.is_empty(),
            Value::Object(object) => object.underlying().is_none_or(|number| number.is_true()),
        }
    }

    fn is_container(&self) -> bool {
        matches!(self, Value::List(_) | Value::Map(_))
    }
}

/// Drops values without recursing: a loop in a template can nest them millions deep.
fn dismantle(values: impl Iterator<Item = Value>) {
    let mut pending = Vec::new();
    for value in values {
        let mut next = Some(value);
        while let Some(value) = next {
            match value {
                Value::List(list) => list.give_up_containers(&mut pending),
                Value::Map(map) => map.give_up_containers(&mut pending),
                _ => {}
            }
            next = pending.pop();
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                Value::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, f64 => Float, List => List, Map => Map);
value_from!(Str => Str, &Str => Str, &str => Str, String => Str, &[u8] => Str, Vec<u8> => Str);

/// A Go map or slice type. A host declares its named types as statics.
pub struct Type {
    /// The name as `%T` prints it.
    pub name: &'static str,
    /// What the map or slice holds.
    pub element: Element,
    /// The methods of a named type.
    pub methods: &'static [Function],
}

/// The element type of a map or slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// `interface {}`
    Any,
    /// `string`
    Str,
    /// `[]uint8`
    Bytes,
    /// `int`
    Int,
    /// Any other concrete type.
    Other,
}

impl Type {
    /// Whether both are the same Go type.
    pub fn is(&self, other: &Type) -> bool {
        std::ptr::eq(self, other) || self.name == other.name
    }

    /// What a map of this type yields for a key that it lacks.
    pub fn zero(&self) -> Value {
        match self.element {
            Element::Any | Element::Other => Value::Nil,
            Element::Str => Value::Str(Str::EMPTY),
            Element::Bytes => Value::Bytes(Str::EMPTY),
            Element::Int => Value::Int(0),
        }
    }
}

/// `map[string]interface {}`
pub static MAP: Type = Type { name: "map[string]interface {}", element: Element::Any, methods: &[] };
/// `[]interface {}`
pub static LIST: Type = Type { name: "[]interface {}", element: Element::Any, methods: &[] };

/// A slice of values. Clones share their items.
#[derive(Clone)]
pub struct List {
    items: Rc<Items>,
    ty: &'static Type,
}

struct Items {
    values: Vec<Value>,
    /// Sorting is the only change that a template can make to a slice, and doing it twice changes nothing more.
    sorted: OnceCell<Box<[Value]>>,
    nil: bool,
    held: usize,
}

impl List {
    /// A `[]interface {}`.
    pub fn new(values: Vec<Value>) -> Self {
        Self::typed(&LIST, values)
    }

    /// A slice of the given Go type.
    pub fn typed(ty: &'static Type, values: Vec<Value>) -> Self {
        Self::build(ty, values, false)
    }

    /// A nil slice: empty, but `null` in JSON.
    pub fn nil(ty: &'static Type) -> Self {
        Self::build(ty, Vec::new(), true)
    }

    fn build(ty: &'static Type, values: Vec<Value>, nil: bool) -> Self {
        let held = size_of::<Items>() + 48 + values.capacity() * size_of::<Value>();
        live::hold(held);
        List { items: Rc::new(Items { values, sorted: OnceCell::new(), nil, held }), ty }
    }

    /// The Go type.
    pub fn ty(&self) -> &'static Type {
        self.ty
    }

    /// Whether this is a nil slice rather than an empty one.
    pub fn is_nil(&self) -> bool {
        self.items.nil
    }

    /// Sorts a slice of strings so that every alias sees the new order, as Go's `sort.Strings` does.
    pub fn sort_strings(&self) {
        self.items.sorted.get_or_init(|| {
            let mut sorted: Box<[Value]> = self.items.values.as_slice().into();
            sorted.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
            live::hold(size_of_val(&*sorted));
            sorted
        });
    }

    pub(crate) fn same(&self, other: &List) -> bool {
        Rc::ptr_eq(&self.items, &other.items)
    }

    fn give_up_containers(self, pending: &mut Vec<Value>) {
        if let Some(mut items) = Rc::into_inner(self.items) {
            pending.extend(items.values.drain(..).filter(Value::is_container));
        }
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        live::release(self.held + self.sorted.get().map_or(0, |sorted| size_of_val(&**sorted)));
        dismantle(self.values.drain(..));
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        self.items.sorted.get().map_or(&self.items.values, |sorted| sorted)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self::new(values.into_iter().collect())
    }
}

/// What a map with one B-tree node takes, and what each entry adds in a tree of half-full nodes.
const MAP_BYTES: usize = 640;
const ENTRY_BYTES: usize = 96;

/// A mutable dict in the byte order of its keys. Clones are aliases.
#[derive(Clone)]
pub struct Map {
    table: Rc<Table>,
    ty: &'static Type,
}

struct Table {
    entries: RefCell<BTreeMap<Str, Value>>,
    nil: bool,
    watched: Cell<bool>,
}

impl Map {
    /// An empty `map[string]interface {}`.
    pub fn new() -> Self {
        Self::typed(&MAP)
    }

    /// An empty map of the given Go type.
    pub fn typed(ty: &'static Type) -> Self {
        Self::build(ty, BTreeMap::new(), false)
    }

    /// A nil map: empty, but `null` in JSON.
    pub fn nil(ty: &'static Type) -> Self {
        Self::build(ty, BTreeMap::new(), true)
    }

    fn build(ty: &'static Type, entries: BTreeMap<Str, Value>, nil: bool) -> Self {
        live::hold(MAP_BYTES + entries.len() * ENTRY_BYTES);
        Map { table: Rc::new(Table { entries: RefCell::new(entries), nil, watched: Cell::new(false) }), ty }
    }

    /// The same entries under another Go type, as a conversion in Go gives.
    pub fn with_type(&self, ty: &'static Type) -> Self {
        Map { table: self.table.clone(), ty }
    }

    /// The Go type.
    pub fn ty(&self) -> &'static Type {
        self.ty
    }

    /// Whether this is a nil map rather than an empty one.
    pub fn is_nil(&self) -> bool {
        self.table.nil && self.is_empty()
    }

    /// The value under a key.
    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.borrow().get(key.as_ref()).cloned()
    }

    /// Whether the key is present, even if with nil.
    pub fn contains_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.borrow().contains_key(key.as_ref())
    }

    /// Sets a key. Functions that write a template's values use [`Engine::store`].
    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        let replaced = self.table.entries.borrow_mut().insert(key, value);
        if replaced.is_none() {
            live::hold(ENTRY_BYTES);
        }
    }

    /// Removes a key and returns what it held.
    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.table.entries.borrow_mut().remove(key.as_ref()).inspect(|_| live::release(ENTRY_BYTES))
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.borrow().is_empty()
    }

    /// A snapshot of the entries, for loops that may change the map.
    pub fn entries(&self) -> Vec<(Str, Value)> {
        self.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The entries in place. Nothing may change the map while this is held.
    #[inline]
    pub fn borrow(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.table.entries.borrow()
    }

    /// Whether both are aliases of one map.
    pub fn same(&self, other: &Map) -> bool {
        Rc::ptr_eq(&self.table, &other.table)
    }

    fn give_up_containers(self, pending: &mut Vec<Value>) {
        if let Some(table) = Rc::into_inner(self.table) {
            pending.extend(table.drain().filter(Value::is_container));
        }
    }
}

impl Table {
    fn drain(&self) -> impl Iterator<Item = Value> + use<> {
        let entries = self.entries.take();
        live::release(entries.len() * ENTRY_BYTES);
        entries.into_values()
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        live::release(MAP_BYTES);
        dismantle(self.drain());
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self::build(&MAP, entries.into_iter().map(|(key, value)| (key.into(), value)).collect(), false)
    }
}

/// The maps that may have come to contain themselves. Reference counts never free those, so they are emptied on drop.
#[derive(Default)]
struct CycleBreaker(Vec<Weak<Table>>);

impl CycleBreaker {
    fn watch(&mut self, map: &Map) {
        if map.table.watched.replace(true) {
            return;
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|table| table.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Rc::downgrade(&map.table));
    }
}

impl Drop for CycleBreaker {
    fn drop(&mut self) {
        for table in self.0.iter().filter_map(Weak::upgrade) {
            table.watched.set(false);
            dismantle(table.drain());
        }
    }
}

/// An object's reference counts, and a few short strings.
const OBJECT_OVERHEAD: usize = 96;

/// An immutable value with fields and methods.
pub trait Object: Any {
    /// The name as `%T` prints it. A leading `*` makes the value a pointer.
    fn type_name(&self) -> &'static str;

    /// The fields under their Go names, in the order of declaration.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// One field.
    fn field(&self, name: &str) -> Option<Value> {
        self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// The methods, which find the object in [`Args::receiver`].
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// The result of Go's `String()`, if the type has one.
    fn display(&self) -> Option<Vec<u8>> {
        None
    }

    /// What an action alone prints. That also finds a `String()` with a pointer receiver on an addressable struct.
    fn display_in_action(&self) -> Option<Vec<u8>> {
        self.display()
    }

    /// What a function receives, if that differs: a copy of a struct is not addressable, and loses those methods.
    fn as_argument(&self) -> Option<Value> {
        None
    }

    /// The result of Go's `GoString()`, which `%#v` prints, if the type has one.
    fn go_syntax(&self) -> Option<String> {
        None
    }

    /// What JSON makes of the value.
    fn encoded(&self) -> Encoded {
        self.underlying().map_or_else(|| Encoded::Fields(self.fields()), Encoded::Value)
    }

    /// The number behind a named numeric type.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// The bytes that it owns elsewhere than in [`Value`]s, if a template can make those many.
    fn heap_size(&self) -> usize {
        0
    }
}

/// A shared [`Object`], whose memory counts while it lives.
#[derive(Clone)]
pub struct Handle(Rc<dyn Object>);

impl Handle {
    fn new(object: impl Object) -> Self {
        let handle = Handle(Rc::new(object));
        live::hold(handle.size());
        handle
    }

    pub(crate) fn same(&self, other: &Handle) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    fn size(&self) -> usize {
        OBJECT_OVERHEAD + size_of_val(&*self.0) + self.0.heap_size()
    }
}

impl Deref for Handle {
    type Target = dyn Object;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            live::release(self.size());
        }
    }
}

/// An [`Object`] as JSON sees it.
pub enum Encoded {
    /// A JSON object with these members, in this order.
    Fields(Vec<(&'static str, Value)>),
    /// Some other value.
    Value(Value),
}

/// The code of a function or method.
pub type Call = fn(&Engine, Args<'_>) -> Result<Value>;

/// A function or method with its Go signature. The evaluator checks the arguments before it calls.
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) params: &'static [Param],
    pub(crate) rest: Option<Param>,
    pub(crate) call: Call,
}

impl Function {
    /// A function with a fixed number of parameters.
    pub const fn new(name: &'static str, params: &'static [Param], call: Call) -> Self {
        Function { name, params, rest: None, call }
    }

    /// A function that takes any number of `rest` after `params`.
    pub const fn variadic(name: &'static str, params: &'static [Param], rest: Param, call: Call) -> Self {
        Function { name, params, rest: Some(rest), call }
    }

    /// The name that templates call it by.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// The arguments of a call. They match the declared [`Param`]s, so the accessors do not fail.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub(crate) receiver: &'a Value,
    pub(crate) values: &'a [Value],
}

impl<'a> Args<'a> {
    /// The value whose method this is; nil in a function.
    pub fn receiver(self) -> &'a Value {
        self.receiver
    }

    /// The number of arguments.
    pub fn len(self) -> usize {
        self.values.len()
    }

    /// Whether there are no arguments.
    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    /// The arguments from `start` on.
    pub fn rest(self, start: usize) -> &'a [Value] {
        self.values.get(start..).unwrap_or_default()
    }

    /// An argument of any type; nil past the last.
    #[inline]
    pub fn get(self, index: usize) -> &'a Value {
        self.values.get(index).unwrap_or(const { &Value::Nil })
    }

    /// A [`Param::Str`].
    #[inline]
    pub fn str(self, index: usize) -> &'a Str {
        self.get(index).as_str().unwrap_or(const { &Str::EMPTY })
    }

    /// A [`Param::Bool`].
    pub fn bool(self, index: usize) -> bool {
        matches!(self.get(index), Value::Bool(true))
    }

    /// A [`Param::Int`], [`Param::Uint32`] or [`Param::NamedInt`].
    pub fn int(self, index: usize) -> i64 {
        self.get(index).as_integer().map_or(0, |n| n as i64)
    }

    /// A [`Param::Float`].
    pub fn float(self, index: usize) -> f64 {
        if let Value::Float(n) = self.get(index) { *n } else { 0.0 }
    }

    /// A [`Param::Map`].
    pub fn map(self, index: usize) -> Map {
        self.get(index).as_map().cloned().unwrap_or_else(|| Map::nil(&MAP))
    }

    /// A [`Param::List`].
    pub fn list(self, index: usize) -> &'a [Value] {
        self.get(index).as_list().map_or(&[], |list| list)
    }
}

/// Parses and runs the templates of one render under one [`Budget`].
///
/// Dropping the engine empties every dict in which a template stored a list or dict, as it may contain itself.
pub struct Engine {
    interpreter: Box<dyn Interpret>,
    budget: Budget,
    depth: Cell<usize>,
    hosts: Vec<Box<dyn Any>>,
    pub(crate) trace: Option<RefCell<Trace>>,
    cycles: RefCell<CycleBreaker>,
}

/// The work behind the [`Engine`]'s methods of the same names. It is a trait so that values and functions do not depend
/// on the parser and the evaluator, which depend on them.
pub(crate) trait Interpret {
    fn parse(&self, engine: &Engine, name: &str, source: &Str) -> Result<()>;
    fn render(&self, engine: &Engine, name: &str, data: &Value) -> Result<Vec<u8>>;
    fn include(&self, engine: &Engine, name: &[u8], data: &Value) -> Result<Vec<u8>>;
    fn evaluate(&self, engine: &Engine, text: &Str, data: &Value) -> Result<Vec<u8>>;
}

impl Engine {
    pub(crate) fn with_interpreter(interpreter: impl Interpret + 'static, limits: Limits) -> Self {
        Engine {
            interpreter: Box::new(interpreter),
            budget: Budget::new(limits),
            depth: Cell::new(0),
            hosts: Vec::new(),
            trace: None,
            cycles: RefCell::default(),
        }
    }

    /// Attaches state for the host's functions. An engine can have one of each type.
    pub fn with_host(mut self, host: impl Any) -> Self {
        self.hosts.push(Box::new(host));
        self
    }

    /// The state given to [`Engine::with_host`].
    pub fn host<T: Any>(&self) -> Option<&T> {
        self.hosts.iter().find_map(|host| host.downcast_ref())
    }

    /// Has the engine note where each piece of output comes from, which is slow.
    pub fn with_trace(mut self) -> Self {
        self.trace = Some(RefCell::default());
        self
    }

    /// The trace of what has been rendered since the last call.
    pub fn take_trace(&self) -> Trace {
        self.trace.as_ref().map(RefCell::take).unwrap_or_default()
    }

    /// What is left of the limits.
    #[inline]
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Adds a file as the template `name`, and each template that it defines. Later definitions replace earlier ones.
    pub fn parse(&self, name: &str, source: impl Into<Str>) -> Result<()> {
        self.interpreter.parse(self, name, &source.into())
    }

    /// Runs a template whose result is part of the output.
    pub fn render(&self, name: &str, data: &Value) -> Result<Vec<u8>> {
        self.interpreter.render(self, name, data)
    }

    /// Runs a template on behalf of another.
    pub fn include(&self, name: &[u8], data: &Value) -> Result<Vec<u8>> {
        self.interpreter.include(self, name, data)
    }

    /// Runs a string as a template. What it defines lasts until it ends.
    pub fn evaluate(&self, text: &Str, data: &Value) -> Result<Vec<u8>> {
        self.interpreter.evaluate(self, text, data)
    }

    /// Sets a key on a template's behalf, noting that the dict may now contain itself.
    pub fn store(&self, map: &Map, key: Str, value: Value) {
        if value.is_container() {
            self.cycles.borrow_mut().watch(map);
        }
        map.insert(key, value);
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth.get()
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Level<'_>> {
        let limit = self.budget.limits().depth;
        Level::enter(&self.depth, limit)
            .ok_or_else(|| Error::limit(format!("templates call each other deeper than the limit of {limit} levels")))
    }
}
