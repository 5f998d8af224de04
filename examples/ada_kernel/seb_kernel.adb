package body SEB_Kernel is

   use type Number;

   procedure Append_Event (Self : in out Log; Event : String) is
   begin
      Self.Tip := GNAT.SHA256.Digest (Self.Tip & Event);
      Self.Traces.Append (On_Kernel_Append (Self.Next_Offset, Self.Tip));
      Self.Next_Offset := Self.Next_Offset + 1;
   end Append_Event;

   procedure Commit_Offset (Self : in out Log; Tip_Hash : Digest) is
   begin
      Self.Traces.Append (On_Kernel_Commit (Self.Next_Offset - 1, Tip_Hash));
   end Commit_Offset;

   procedure Rotate_Segment (Self : in out Log) is
   begin
      Self.Traces.Append (On_Kernel_Rotate (Self.Next_Offset, Self.Tip));
   end Rotate_Segment;

end SEB_Kernel;
