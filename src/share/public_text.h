// The allow list: what is known to be public. All other text gets a stand-in.
#pragma once

#include <string_view>

#include "trace/symbol_table.h"

namespace tallymem::share {

/// Where the public end of a path begins, which is its size if it has none. The folder that this lies in is private.
std::size_t public_end_of_module(std::string_view path);
std::size_t public_end_of_source(std::string_view path);

/// Likewise of a file's name: ".cu", or ".so.3".
std::size_t public_ending(std::string_view name);

/// Whether it is a part of a path that is the same wherever the software is installed.
bool is_public_folder(std::string_view name);

/// Whether the whole name of the frame's function is public.
bool has_public_function(const trace::SourceFrame& frame);

/// Whether this is, which is the name of the frame's function without the arguments of its templates.
bool is_public_template(std::string_view bare, const trace::SourceFrame& frame);

bool is_public_program(std::string_view name);

/// Of a step by which Python keeps memory: its name, and what it is of.
bool is_public_member(std::string_view name);
bool is_public_scope(std::string_view name);

/// Whether it is a word of tallymem's own notes, or of the C library's errors.
bool is_word_of_notes(std::string_view word);

bool is_word_of_devices(std::string_view word);

}  // namespace tallymem::share
