with Ada.Strings.Fixed;
with Interfaces.C.Strings;
with System;

package body L1_Integration is

   use Interfaces.C;
   use Interfaces.C.Strings;
   use type System.Address;

   subtype Hex_Buffer is char_array (0 .. 64);

   type Hook is access function
     (Store  : System.Address;
      Place  : Number;
      Bytes  : System.Address;
      Length : size_t;
      Id     : out Hex_Buffer) return int
   with Convention => C;

   function Seb_Open (Data_Dir : char_array; Store : out System.Address) return int
   with Import, Convention => C, External_Name => "seb_open";

   function Seb_Close (Store : System.Address) return int
   with Import, Convention => C, External_Name => "seb_close";

   function Seb_Append
     (Store : System.Address; Place : Number; Bytes : System.Address; Length : size_t; Id : out Hex_Buffer)
      return int
   with Import, Convention => C, External_Name => "seb_on_kernel_append";

   function Seb_Commit
     (Store : System.Address; Place : Number; Bytes : System.Address; Length : size_t; Id : out Hex_Buffer)
      return int
   with Import, Convention => C, External_Name => "seb_on_kernel_commit";

   function Seb_Rotate
     (Store : System.Address; Place : Number; Bytes : System.Address; Length : size_t; Id : out Hex_Buffer)
      return int
   with Import, Convention => C, External_Name => "seb_on_kernel_rotate";

   function Seb_Public_Key (Store : System.Address; Hex : out Hex_Buffer) return int
   with Import, Convention => C, External_Name => "seb_public_key";

   function Seb_Export_Bundle (Store : System.Address; Id : char_array; Json : out chars_ptr) return int
   with Import, Convention => C, External_Name => "seb_export_bundle";

   procedure Seb_Free_Bundle (Json : chars_ptr)
   with Import, Convention => C, External_Name => "seb_free_bundle";

   function Seb_Last_Error return chars_ptr
   with Import, Convention => C, External_Name => "seb_last_error";

   Current : System.Address := System.Null_Address;

   function Open_Store return System.Address is
     (if Current /= System.Null_Address then Current
      else raise Reasoning_Error with "no data directory is open; call Open first");

   procedure Check (Status : int) is
   begin
      if Status /= 0 then
         raise Reasoning_Error with Value (Seb_Last_Error);
      end if;
   end Check;

   --  C would read only as far as a NUL, and so name something else.
   function C_String (Text : String) return char_array is
     (if Ada.Strings.Fixed.Index (Text, (1 => ASCII.NUL)) = 0 then To_C (Text)
      else raise Reasoning_Error with "a name must not contain NUL");

   function Call (Which : Hook; Place : Number; Bytes : Hash) return Trace_Id is
      Id : Hex_Buffer;
   begin
      Check (Which (Open_Store, Place, Bytes'Address, Bytes'Length, Id));
      return To_Ada (Id);
   end Call;

   procedure Open (Data_Dir : String) is
   begin
      if Current /= System.Null_Address then
         raise Reasoning_Error with "a data directory is open already; call Close first";
      end if;
      Check (Seb_Open (C_String (Data_Dir), Current));
   end Open;

   procedure Close is
      Store : constant System.Address := Current;
   begin
      Current := System.Null_Address;
      Check (Seb_Close (Store));
   end Close;

   function On_Kernel_Append (Offset : Number; Event_Hash : Hash) return Trace_Id is
     (Call (Seb_Append'Access, Offset, Event_Hash));

   function On_Kernel_Commit (Offset : Number; Tip_Hash : Hash) return Trace_Id is
     (Call (Seb_Commit'Access, Offset, Tip_Hash));

   function On_Kernel_Rotate (Segment_Id : Number; Prev_Hash : Hash) return Trace_Id is
     (Call (Seb_Rotate'Access, Segment_Id, Prev_Hash));

   procedure On_Kernel_Append (Offset : Number; Event_Hash : Hash) is
      Unused : constant Trace_Id := On_Kernel_Append (Offset, Event_Hash);
   begin
      null;
   end On_Kernel_Append;

   procedure On_Kernel_Commit (Offset : Number; Tip_Hash : Hash) is
      Unused : constant Trace_Id := On_Kernel_Commit (Offset, Tip_Hash);
   begin
      null;
   end On_Kernel_Commit;

   procedure On_Kernel_Rotate (Segment_Id : Number; Prev_Hash : Hash) is
      Unused : constant Trace_Id := On_Kernel_Rotate (Segment_Id, Prev_Hash);
   begin
      null;
   end On_Kernel_Rotate;

   function Public_Key return Key is
      Hex : Hex_Buffer;
   begin
      Check (Seb_Public_Key (Open_Store, Hex));
      return To_Ada (Hex);
   end Public_Key;

   function Bundle (Id : Trace_Id) return String is
      Json : chars_ptr;
   begin
      Check (Seb_Export_Bundle (Open_Store, C_String (Id), Json));
      return Text : constant String := Value (Json) do
         Seb_Free_Bundle (Json);
      end return;
   end Bundle;

end L1_Integration;
